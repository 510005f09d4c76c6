// What only the CPU back end has: threads, limits of the host, and a choice of instruction set.
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstring>
#include <ctime>
#include <random>
#include <thread>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/machine.h"
#include "base/host.h"
#include "base/thread_pool.h"
#include "support/testing.h"

namespace harken {
namespace {

using testing::HasSubstr;

struct Range {
  int least;
  int most;
};

// Every value is at an end of its range, where a step that saturates or wraps would show.
template <class A, class B>
void expect_exact_sums(cpu::Multiply* kernel, int rows, int depth, Range a_range, Range b_range,
                       cpu::SetAside* set_aside = nullptr) {
  constexpr int kPerWord = cpu::kWordBytes / sizeof(A);
  constexpr int kColumns = 6 * cpu::kPanel;
  std::mt19937 random(rows);
  std::vector<A> a(rows * depth * kPerWord);
  for (A& value : a) value = static_cast<A>(random() % 2 == 0 ? a_range.least : a_range.most);
  cpu::Storage storage;
  const std::span b(storage.reserve<B>(kColumns * depth * kPerWord), kColumns * depth * kPerWord);
  for (B& value : b) value = static_cast<B>(random() % 2 == 0 ? b_range.least : b_range.most);

  const int stride = depth + cpu::Aside::most_words(depth);
  std::vector<int32_t> words(rows * stride);
  for (int r = 0; r < rows; ++r) {
    auto* row = reinterpret_cast<std::byte*>(&words[r * stride]);
    std::memcpy(row, &a[r * depth * kPerWord], depth * sizeof(int32_t));
    if (set_aside != nullptr) set_aside(row, depth);
  }

  std::vector<float> out(rows * kColumns, 1);
  cpu::multiply(kernel, {out.data(), rows, kColumns, kColumns}, {words.data(), rows, depth, stride},
                {cpu::bytes_of(b.data()), static_cast<size_t>(depth) * cpu::kLineBytes},
                {.accumulate = true});
  for (int r = 0; r < rows; ++r) {
    for (int c = 0; c < kColumns; ++c) {
      int64_t sum = 0;
      for (int i = 0; i < depth * kPerWord; ++i) {
        const int word = (c / cpu::kPanel * depth + i / kPerWord) * cpu::kPanel + c % cpu::kPanel;
        sum += a[r * depth * kPerWord + i] * b[word * kPerWord + i % kPerWord];
      }
      if (sum != static_cast<int32_t>(sum)) continue;
      ASSERT_EQ(out[r * kColumns + c], static_cast<float>(sum) + 1) << rows << " rows of " << depth;
    }
  }
}

TEST(Products, IntegerSumsAreExactAtTheEndsOfTheirRanges) {
  for (const cpu::InstructionSet& isa : cpu::usable_instruction_sets()) {
    SCOPED_TRACE(isa.name);
    const int zero = isa.int8_offset;
    for (const int rows : {1, 7, 12, 17, 32, 33, 51, 130}) {
      for (const int depth : {1, 3, 17, 32, 64}) {
        expect_exact_sums<int16_t, int16_t>(isa.multiply_int16, rows, depth, {0, 30720},
                                            {-2047, 2047});
        expect_exact_sums<int16_t, int16_t>(isa.multiply_int16, rows, depth, {-4095, 4095},
                                            {-4095, 4095});
        // The others lie about the sums of two, three and four values that are first set aside.
        for (const Range a :
             {Range{0, 127}, {-127, 127}, {64, 65}, {-65, -64}, {-43, 43}, {-32, 33}}) {
          if (zero != 0) {
            expect_exact_sums<uint8_t, int8_t>(isa.multiply_int8, rows, depth,
                                               {zero + a.least, zero + a.most}, {-127, 127});
          } else {
            expect_exact_sums<int8_t, int8_t>(isa.multiply_int8, rows, round_up(depth, 16), a,
                                              {-127, 127}, isa.set_aside);
          }
        }
      }
    }
  }
}

TEST(TopTokens, PassOverWholePartsOfAVocabularyThatAreBanned) {
  constexpr int kIds = 5000;
  std::vector<float> weights(kIds);
  for (int id = 0; id < kIds; ++id) weights[id] = static_cast<float>(-id) / 1000;
  std::vector<uint8_t> allowed(kIds);
  allowed[2500] = allowed[4999] = 1;
  float input = 1;
  const auto ops = open_cpu({});
  TopTokens top = {};
  ops->top_tokens(&top, {&input, 1, 1, 1}, *ops->load_linear(weights, kIds, {}, Precision::kExact),
                  allowed.data(), 2);
  EXPECT_EQ(top.ids[0], 2500);
  EXPECT_EQ(top.ids[1], 4999);
  EXPECT_NEAR(top.log_sum_exp, std::log(std::exp(-2.5) + std::exp(-4.999)), 1e-5);
}

TEST(ThreadPool, RunsEachTaskOnceWithMoreThreadsThanCores) {
  for (const int threads : {1, 2, 3, 33}) {
    ThreadPool pool(threads);
    std::vector<int> calls_by_thread(threads);
    for (int round = 0; round < 3000; ++round) {
      std::vector<int> calls(round % 70);
      pool.run(static_cast<int>(calls.size()), [&](int index, int thread) {
        ++calls[index];
        ++calls_by_thread.at(thread);  // a race, if two threads ever share a number
      });
      ASSERT_EQ(calls, std::vector<int>(calls.size(), 1)) << threads << " threads";
    }
  }
}

// Returns once every thread of the pool is in a task, and so hangs if one is never woken.
template <class Action>
void on_every_thread(ThreadPool& pool, Action action) {
  std::atomic<int> arrived = 0;
  pool.run(pool.threads(), [&](int /*index*/, int thread) {
    for (++arrived; arrived < pool.threads();) std::this_thread::yield();
    action(thread);
  });
}

TEST(ThreadPool, IdleThreadsTakePartsOfATaskAndFinishThemBeforeItGoesOn) {
  if (usable_cores() < 2) GTEST_SKIP() << "one core has no idle thread";
  ThreadPool pool(2);
  std::atomic<bool> helped = false;
  for (int round = 0; round < 200 || (!helped && round < 100'000); ++round) {
    pool.run(
        2,
        [&](int task, int owner) {
          for (int stage = 0; stage < 20 * task; ++stage) {
            std::vector<int> calls(50);
            pool.split(owner, 50, [&](int part, int thread) {
              if (thread != owner) helped = true;
              ++calls[part];
            });
            ASSERT_THAT(calls, testing::Each(1));
          }
        },
        true);
  }
  EXPECT_TRUE(helped);
}

TEST(ThreadPool, PassesOnAnExceptionFromAnyThreadAndStaysUsable) {
  ThreadPool pool(3);
  for (int thrower = 0; thrower < pool.threads(); ++thrower) {
    const auto fail_once = [&](int thread) {
      if (thread == thrower) fail(ErrorCode::kOutOfMemory, "thread ", thread);
    };
    EXPECT_EQ(error_of(ErrorCode::kOutOfMemory, [&] { on_every_thread(pool, fail_once); }),
              concat("thread ", thrower));
  }
  on_every_thread(pool, [](int /*thread*/) {});
}

TEST(OpenCpu, NamesItsChoicesAndRefusesOthers) {
  EXPECT_THAT(open_cpu({.threads = 3})->traits().name, HasSubstr("3 threads"));
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [] { open_cpu({.instruction_set = "mmx"}); }),
              HasSubstr(cpu_instruction_sets().front()));
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [] { open_cpu({.threads = -1}); }),
              HasSubstr("-1 threads"));
}

#ifdef __linux__

TEST(ThreadPool, SleepsWhenIdleAndWakesAgain) {
  ThreadPool pool(4);
  on_every_thread(pool, [](int /*thread*/) {});
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 50);
  on_every_thread(pool, [](int /*thread*/) {});
}

// A made-up /proc and /sys.
class Host : public testing::Test {
 protected:
  void put(std::string_view name, std::string_view text) {
    std::filesystem::create_directories((root_ / name).parent_path());
    write_file(root_ / name, text);
  }
  int cores() const { return usable_cores(root_.path()); }
  size_t memory() const { return available_memory(root_.path()); }

 private:
  TemporaryFolder root_;
};

TEST_F(Host, CountsTheThreadsOfOneCoreOnce) {
  for (unsigned i = 0; i < 1024; ++i) {
    put(concat("sys/devices/system/cpu/cpu", i, "/topology/thread_siblings_list"), "0-1023\n");
    if (cores() == 1) break;
  }
  EXPECT_EQ(cores(), 1);
}

TEST_F(Host, HonoursTheLimitsOfEveryEnclosingControlGroup) {
  const int all = cores();
  put("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:   8000 kB\n");
  put("proc/self/cgroup", "0::/outer/inner\n");
  put("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  EXPECT_EQ(cores(), all);
  EXPECT_EQ(memory(), 8000 * 1024);

  put("sys/fs/cgroup/outer/cpu.max", "50000 100000\n");
  put("sys/fs/cgroup/outer/memory.max", "5000000\n");
  put("sys/fs/cgroup/outer/memory.stat", "anon 1000000\nfile 3000000\n");
  EXPECT_EQ(cores(), 1);
  EXPECT_EQ(memory(), 4000000);
}

TEST_F(Host, HonoursTheQuotaOfAContainerUnderVersion1) {
  const int all = cores();
  put("proc/self/cgroup", "5:pids:/docker/1\n4:cpu,cpuacct:/docker/1\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cores(), all);
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(cores(), 1);
}

#endif

}  // namespace
}  // namespace harken
