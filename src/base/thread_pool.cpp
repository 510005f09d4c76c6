#include "base/thread_pool.h"

#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/host.h"

namespace harken {
namespace {

// About what waking a thread costs. Spinning for 300 µs gained nothing on idle cores, and lost a
// fifth on busy ones.
constexpr auto kSpinTime = std::chrono::microseconds(50);
constexpr int kSpinsPerLook = 64;  // at the clock

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

int ThreadPool::Queue::take(bool from_front) {
  Range seen = range.load(std::memory_order_relaxed);
  while (seen.front < seen.back) {
    const Range rest =
        from_front ? Range{seen.front + 1, seen.back} : Range{seen.front, seen.back - 1};
    if (range.compare_exchange_weak(seen, rest, std::memory_order_acquire)) {
      return from_front ? seen.front : rest.back;
    }
  }
  return -1;
}

template <class Condition>
void ThreadPool::Signal::wait_until(bool yielding, Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spin = 0; spin < kSpinsPerLook; ++spin) {
      if (condition()) return;
      relax();
    }
    if (yielding) std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);

  std::unique_lock lock(mutex_);
  ++sleepers_;
  changed_.wait(lock, condition);
  --sleepers_;
}

void ThreadPool::Signal::notify() {
  if (sleepers_ == 0) return;
  // A thread that has tested its condition holds the mutex until it sleeps.
  mutex_.lock();
  mutex_.unlock();
  changed_.notify_all();
}

ThreadPool::ThreadPool(int threads)
    : crowded_(threads > usable_cores()), queues_(threads), offers_(threads) {
  helpers_.reserve(threads);
  try {
    for (int thread = 1; thread < threads; ++thread) {
      helpers_.emplace_back([this, thread] { serve(thread); });
    }
  } catch (const std::exception& error) {
    stop();
    fail(ErrorCode::kDevice, "cannot start ", threads, " threads: ", error.what(),
         ". Ask for fewer.");
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  started_.notify();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::share(int count, bool splits) {
  splitting_.store(splits && !crowded_, std::memory_order_relaxed);
  unfinished_.store(count, std::memory_order_relaxed);
  const auto start = [&](int64_t thread) {
    return static_cast<int32_t>((count * thread + threads() - 1) / threads());
  };
  for (int thread = 0; thread < threads(); ++thread) {
    queues_[thread].range.store({start(thread), start(thread + 1)}, std::memory_order_release);
  }
  const uint32_t round = ++round_;
  started_.notify();
  work(0);
  help(0, round);
  finished_.wait_until(crowded_, [this] { return unfinished_ == 0; });
  if (splits) splitting_.store(false, std::memory_order_relaxed);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::offer(int thread, int count) {
  Offer& own = offers_[thread];
  own.unfinished.store(count, std::memory_order_relaxed);
  own.queue.range.store({0, count}, std::memory_order_release);
  if ((own.unfinished -= drain(own.queue, true, own.work, thread)) == 0) return;
  own.finished.wait_until(false, [&] { return own.unfinished == 0; });
}

void ThreadPool::serve(int thread) {
  for (uint32_t round = 0;;) {
    started_.wait_until(crowded_, [&] { return round_ != round || stopping_; });
    if (stopping_) return;
    round = round_;
    work(thread);
    help(thread, round);
  }
}

void ThreadPool::work(int thread) {
  int done = 0;
  for (int offset = 0; offset < threads(); ++offset) {
    done += drain(queues_[(thread + offset) % threads()], offset == 0, work_, thread);
  }
  if (done > 0 && (unfinished_ -= done) == 0) finished_.notify();
}

// Takes parts of the others' tasks until the round ends, or none has been on offer for a while.
void ThreadPool::help(int thread, uint32_t round) {
  if (!splitting_) return;
  auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (round_ == round && unfinished_ != 0 && std::chrono::steady_clock::now() < deadline) {
    for (int offset = 1; offset < threads(); ++offset) {
      Offer& other = offers_[(thread + offset) % threads()];
      const int done = drain(other.queue, false, other.work, thread);
      if (done == 0) continue;
      if ((other.unfinished -= done) == 0) other.finished.notify();
      deadline = std::chrono::steady_clock::now() + kSpinTime;
    }
    relax();
  }
}

// Returns how many tasks it took.
int ThreadPool::drain(Queue& queue, bool from_front, const Work& work, int thread) {
  int done = 0;
  for (int index = 0; (index = queue.take(from_front)) >= 0; ++done) {
    try {
      work.call(work.task, index, thread);
    } catch (...) {
      const std::lock_guard lock(error_mutex_);
      if (!error_) error_ = std::current_exception();
    }
  }
  return done;
}

}  // namespace harken
