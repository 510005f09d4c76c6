#include "pipeline/scheduler.h"

#include <algorithm>

namespace harken {

Scheduler::Scheduler() : thread_([this] { loop(); }) {}

Scheduler::~Scheduler() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Scheduler::run_exclusively(const std::function<void()>& errand) {
  std::future<void> done;
  {
    const std::lock_guard lock(mutex_);
    done = errands_.emplace_back(errand).get_future();
  }
  wake_.notify_one();
  done.get();
}

void Scheduler::loop() {
  std::unique_lock lock(mutex_);
  while (true) {
    lanes_.remove_if([](const Lane& lane) {
      return lane.queue.empty() && lane.spare.empty() && lane.active.empty();
    });
    if (!errands_.empty()) {
      std::packaged_task<void()> errand = std::move(errands_.front());
      errands_.pop_front();
      lock.unlock();
      errand();
      lock.lock();
    } else if (!lanes_.empty()) {
      Lane& lane = lanes_.front();
      lanes_.splice(lanes_.end(), lanes_, lanes_.begin());
      step(lane, lock);
    } else if (stopping_) {
      return;
    } else {
      wake_.wait(lock);
    }
  }
}

void Scheduler::admit(Lane& lane) {
  while (!lane.queue.empty()) {
    const auto next = lane.queue.begin();
    if (!lane.runner->admit(*next->second.ticket)) return;
    turn_ = std::max(turn_, next->first);
    lane.active.push_back(next->second);
    lane.queue.erase(next);
  }
  if (lane.spare.empty()) return;
  // Spare work keeps a step short, since what comes meanwhile has to wait for it.
  const size_t most = lane.runner->appetite() / 6;
  size_t samples = 0;
  for (const Entry& entry : lane.active) samples += entry.ticket->spare_samples;
  for (; !lane.spare.empty(); lane.spare.pop_front()) {
    Ticket& ticket = *lane.spare.front().ticket;
    if ((samples > 0 && samples + ticket.spare_samples > most) || !lane.runner->admit(ticket))
      return;
    samples += ticket.spare_samples;
    lane.active.push_back(lane.spare.front());
  }
}

void Scheduler::step(Lane& lane, std::unique_lock<std::mutex>& lock) {
  std::vector<Task*> finished;
  try {
    admit(lane);
    lock.unlock();
    finished = lane.runner->step();
  } catch (...) {
    for (const Entry& entry : lane.active) {
      lane.runner->cancel(*entry.ticket);
      entry.ticket->error = std::current_exception();
      finished.push_back(entry.ticket);
    }
  }
  if (!lock.owns_lock()) lock.lock();
  std::ranges::sort(finished);
  std::erase_if(lane.active, [&](const Entry& entry) {
    if (!std::ranges::binary_search(finished, static_cast<Task*>(entry.ticket))) return false;
    --entry.source->outstanding_;
    entry.ticket->done = true;
    entry.source->client_.wake();
    return true;
  });
}

// What is queued goes at once, so that no further step takes it up.
void Scheduler::withdraw(const std::function<bool(const Entry&)>& is_leaving) {
  const auto leaves = [&](const Entry& entry) {
    if (!is_leaving(entry)) return false;
    --entry.source->outstanding_;
    return true;
  };
  std::unique_lock lock(mutex_);
  bool is_in_use = false;
  for (Lane& lane : lanes_) {
    std::erase_if(lane.queue, [&](const auto& queued) { return leaves(queued.second); });
    std::erase_if(lane.spare, leaves);
    is_in_use = is_in_use || std::ranges::any_of(lane.active, is_leaving);
  }
  if (!is_in_use) return;
  lock.unlock();
  run_exclusively([&] {
    const std::lock_guard relock(mutex_);
    for (Lane& lane : lanes_) {
      for (const Entry& entry : lane.active) {
        if (is_leaving(entry)) lane.runner->cancel(*entry.ticket);
      }
      std::erase_if(lane.active, leaves);
    }
  });
}

void Scheduler::Client::flush() {
  if (staged_.empty()) return;
  {
    const std::lock_guard lock(scheduler_.mutex_);
    std::list<Lane>& lanes = scheduler_.lanes_;
    for (const Entry& entry : staged_) {
      auto lane = std::ranges::find(lanes, entry.runner, &Lane::runner);
      if (lane == lanes.end()) lane = lanes.insert(lanes.end(), {entry.runner});
      ++entry.source->outstanding_;
      if (entry.ticket->spare_samples > 0) {
        lane->spare.push_back(entry);
        continue;
      }
      entry.source->turn_ = std::max(entry.source->turn_, scheduler_.turn_) + 1;
      lane->queue.emplace(entry.source->turn_, entry);
    }
  }
  staged_.clear();
  scheduler_.wake_.notify_one();
}

void Scheduler::Client::wait(std::chrono::milliseconds timeout, std::chrono::milliseconds awake) {
  const auto bedtime = std::chrono::steady_clock::now() + awake;
  while (!has_news_ && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
  std::unique_lock lock(mutex_);
  news_.wait_for(lock, timeout, [&] { return has_news_.load(); });
  has_news_ = false;
}

void Scheduler::Client::wake() {
  {
    const std::lock_guard lock(mutex_);
    has_news_ = true;
  }
  news_.notify_one();
}

void Scheduler::Client::withdraw_all() {
  staged_.clear();
  scheduler_.withdraw([this](const Entry& entry) { return &entry.source->client_ == this; });
}

void Scheduler::Source::withdraw_spare() {
  const std::lock_guard lock(client_.scheduler_.mutex_);
  for (Lane& lane : client_.scheduler_.lanes_) {
    std::erase_if(lane.spare, [this](const Entry& entry) {
      if (entry.source != this) return false;
      --outstanding_;
      entry.ticket->done = true;
      return true;
    });
  }
}

void Scheduler::Source::stage(Runner& runner, Ticket& ticket) {
  ticket.done = false;
  client_.staged_.push_back({&ticket, &runner, this});
}

Scheduler::Source::~Source() {
  const auto is_mine = [this](const Entry& entry) { return entry.source == this; };
  std::erase_if(client_.staged_, is_mine);
  {
    const std::lock_guard lock(client_.scheduler_.mutex_);
    if (outstanding_ == 0) return;
  }
  client_.scheduler_.withdraw(is_mine);
}

}  // namespace harken
