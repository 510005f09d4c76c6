// The one thread that drives a device. Whatever has queued while it worked forms the next batch.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "models/runner.h"

namespace harken {

// A task as the scheduler holds it. Its owner may touch it again once it is done.
struct Ticket : Task {
  std::atomic<bool> done = false;
  // If not zero, it runs only when nothing else waits, and counts as this many samples.
  size_t spare_samples = 0;
};

class Scheduler {
 public:
  class Client;
  class Source;

  Scheduler();
  ~Scheduler();  // every Client must be gone

  // Runs `errand` between two steps, with the device to itself, and waits for it.
  void run_exclusively(const std::function<void()>& errand);

 private:
  struct Entry {
    Ticket* ticket;
    Runner* runner;
    Source* source;
  };
  struct Lane {
    Runner* runner;
    std::multimap<uint64_t, Entry> queue;  // by turn
    std::deque<Entry> spare;
    std::vector<Entry> active;
  };

  void loop();
  void withdraw(const std::function<bool(const Entry&)>& is_leaving);
  void admit(Lane& lane);
  void step(Lane& lane, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable wake_;
  std::list<Lane> lanes_;  // those with work, in the order of their turns
  std::deque<std::packaged_task<void()>> errands_;
  uint64_t turn_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

// One calling thread's dealings with the scheduler.
class Scheduler::Client {
 public:
  explicit Client(Scheduler& scheduler) : scheduler_(scheduler) {}

  // Hands over all that was staged at once, so that it can share a batch.
  void flush();
  // Returns when a ticket has been finished since the last call, or after `timeout`. It stays awake
  // for `awake` before that time begins.
  void wait(std::chrono::milliseconds timeout, std::chrono::milliseconds awake = {});
  // Ends that wait, or the next. Any thread may call it.
  void wake();
  // As the end of each of its sources, but with one wait for them all.
  void withdraw_all();

 private:
  friend class Scheduler;
  friend class Source;

  Scheduler& scheduler_;
  std::vector<Entry> staged_;
  std::mutex mutex_;  // for the news
  std::condition_variable news_;
  std::atomic<bool> has_news_ = false;
};

// One input's tickets. Sources take turns, so a long input does not starve a short one.
class Scheduler::Source {
 public:
  explicit Source(Client& client) : client_(client) {}
  // Takes back the tickets that are not done. It waits only for a step that is using one.
  ~Source();
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  void stage(Runner& runner, Ticket& ticket);
  // Takes back its spare tickets that are still queued. They are then done, with nothing heard.
  void withdraw_spare();

 private:
  friend class Scheduler;
  friend class Client;

  Client& client_;
  uint64_t turn_ = 0;
  int outstanding_ = 0;
};

}  // namespace harken
