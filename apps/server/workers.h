// Threads for calls that block. Each task gets one at once, so that none waits behind a long one:
// the queue is the library's, where inputs take turns. The service's limits bound their number.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

namespace harken::server {

class Workers {
 public:
  ~Workers();  // waits for the tasks

  // The task must not throw.
  void run(std::function<void()> task);

 private:
  struct Worker {
    std::function<void()> task;
    std::condition_variable wake;
    std::thread thread;
  };

  void work(Worker& worker);

  std::mutex mutex_;
  std::list<Worker> workers_;
  std::vector<Worker*> idle_;  // the latest is taken first, since its memory is warm
  bool is_stopping_ = false;
};

}  // namespace harken::server
