// What only the CPU back end has: threads, limits of the host, and a choice of instruction set.
#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "base/host.h"
#include "base/thread_pool.h"
#include "support/testing.h"

namespace harken {
namespace {

using testing::HasSubstr;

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
