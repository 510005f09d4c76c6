// Runs a large batch as parts that share the device. One part's copies and text then hide behind
// the others' arithmetic, and their launches fill each other's gaps.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "models/runner.h"

namespace harken {

// A network's run over some tasks, with memory of its own.
class Pass {
 public:
  virtual ~Pass() = default;
  // Queues the work. The tasks stay in place until finish() has waited for it and answered them.
  virtual void start(std::span<Task* const> tasks) = 0;
  // Between those two: waits for a size that depends on the data, and queues the rest.
  virtual void resume() {}
  virtual void finish() = 0;
};

// Runs `work`, which may use several lanes, after all that is queued. Whether or not it fails, the
// device is then back to one lane, and the others have ended.
void with_lanes(Ops& ops, const std::function<void()>& work);

class Lanes {
 public:
  // `second_samples` is how many samples the device gets through in a second.
  Lanes(Ops& ops, double second_samples, const std::function<std::unique_ptr<Pass>()>& make_pass);

  void run(std::span<Task* const> tasks);

 private:
  void run_parts(const std::vector<std::span<Task* const>>& parts);

  Ops& ops_;
  const double second_samples_;
  std::vector<std::unique_ptr<Pass>> passes_;  // one for each lane
};

}  // namespace harken
