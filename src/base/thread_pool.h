// Fork and join in well under a microsecond, for operations that last only a few.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace harken {

// Each thread starts on its own run of consecutive tasks, so that it streams through memory and
// meets the same rows in the next operation, and then takes what others have left. No one waits
// for a thread that has not begun a task, so busy cores cost little.
class ThreadPool {
 public:
  // The thread that calls run() is one of `threads`.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int threads() const { return static_cast<int>(queues_.size()); }

  // Calls task(index, thread) for each index below `count`, then throws the first exception, if
  // there was one. Calls must not overlap or nest. If `splits`, the tasks may call split().
  template <class Task>
  void run(int count, const Task& task, bool splits = false) {
    if (count <= 1 || threads() == 1) {
      for (int index = 0; index < count; ++index) task(index, 0);
      return;
    }
    work_ = Work(task);
    share(count, splits);
  }

  // For a long task that is running on `thread`: calls part(index, thread) for each index below
  // `count`. Threads that have run out of tasks join in, so that the last task holds no one up.
  template <class Part>
  void split(int thread, int count, const Part& part) {
    if (!splitting_) {
      for (int index = 0; index < count; ++index) part(index, thread);
      return;
    }
    offers_[thread].work = Work(part);
    offer(thread, count);
  }

 private:
  static constexpr size_t kApart = 128;  // processors fetch cache lines in pairs

  // Only read by a thread that has taken one of its indices, when it cannot change.
  struct Work {
    Work() = default;
    template <class Task>
    explicit Work(const Task& callable)
        : task(&callable), call([](const void* erased, int index, int thread) {
            (*static_cast<const Task*>(erased))(index, thread);
          }) {}

    const void* task = nullptr;
    void (*call)(const void* task, int index, int thread) = nullptr;
  };

  // The tasks [front, back) that no one has begun.
  struct alignas(kApart) Queue {
    struct alignas(8) Range {
      int32_t front = 0;
      int32_t back = 0;
    };
    std::atomic<Range> range;

    // -1 if there is none.
    int take(bool from_front);
  };

  // A place to wait: first spinning, then asleep.
  class alignas(kApart) Signal {
   public:
    template <class Condition>
    void wait_until(bool yielding, Condition condition);
    void notify();

   private:
    std::atomic<int> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable changed_;
  };

  // The parts of one thread's task.
  struct Offer {
    Queue queue;
    Work work;
    std::atomic<int> unfinished = 0;
    Signal finished;
  };

  void share(int count, bool splits);
  void offer(int thread, int count);
  void serve(int thread);
  void work(int thread);
  void help(int thread, uint32_t round);
  int drain(Queue& queue, bool from_front, const Work& work, int thread);
  void stop();

  // With more threads than cores, a waiter yields to the thread that it waits for. Otherwise it
  // must not: yielding to a busy program costs a whole time slice, and tripled a pass's time.
  const bool crowded_;
  std::vector<Queue> queues_;
  std::vector<Offer> offers_;
  std::vector<std::thread> helpers_;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  Signal started_;
  Signal finished_;

  alignas(kApart) std::atomic<uint32_t> round_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> splitting_ = false;
  Work work_;

  alignas(kApart) std::atomic<int> unfinished_ = 0;
};

}  // namespace harken
