// One input's jobs, of which there is one for each side, and the transcript that they add up to.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "pipeline/job.h"
#include "pipeline/transcribe.h"

namespace harken {

class Recording {
 public:
  // `index` is the input's, for the order's callback.
  Recording(Engine& engine, Scheduler::Client& client, Input input, size_t index,
            const Order& order, const Observer& observer);

  // Does a bounded amount of work. False if it can only wait for the scheduler.
  bool advance();

  bool finished() const;
  size_t index() const { return index_; }
  Progress progress() const;

  // Once it has finished.
  Transcript take_transcript();

 private:
  struct Side {
    std::unique_ptr<Job> job;
    std::deque<Segment> ready;
  };

  void deliver();

  Engine& engine_;
  const Order& order_;
  const Observer& observer_;
  std::string name_;
  size_t index_;
  bool is_split_;
  std::deque<Side> sides_;
  Transcript transcript_;
};

}  // namespace harken
