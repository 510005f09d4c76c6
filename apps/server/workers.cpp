#include "server/workers.h"

#include <utility>

namespace harken::server {

Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  for (Worker& worker : workers_) {
    worker.wake.notify_one();
    worker.thread.join();
  }
}

void Workers::run(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    std::list<Worker> fresh(1);
    Worker& worker = fresh.front();
    worker.task = std::move(task);
    worker.thread = std::thread([this, &worker] { work(worker); });
    return workers_.splice(workers_.end(), fresh);
  }
  Worker& worker = *idle_.back();
  idle_.pop_back();
  worker.task = std::move(task);
  lock.unlock();
  worker.wake.notify_one();
}

void Workers::work(Worker& worker) {
  std::unique_lock lock(mutex_);
  while (worker.task) {
    std::function<void()> task = std::exchange(worker.task, nullptr);
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    idle_.push_back(&worker);
    worker.wake.wait(lock, [&] { return worker.task || is_stopping_; });
  }
}

}  // namespace harken::server
