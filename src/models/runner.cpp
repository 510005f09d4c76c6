#include "models/runner.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"

namespace harken {

OnePassRunner::OnePassRunner(const Ops& ops, const RunnerOptions& options, CostPerSample cost) {
  const double operations = options.step_seconds * ops.traits().operations_per_second;
  const auto bytes = static_cast<double>(
      std::min({options.memory_bytes, ops.free_memory() / 2, ops.traits().useful_batch_bytes}));
  constexpr double kMostSamples = 1 << 30;  // a Span's offsets have 32 bits
  appetite_ = static_cast<size_t>(
      std::min({operations / cost.operations, bytes / cost.bytes, kMostSamples}));
}

bool OnePassRunner::admit(Task& task) {
  // However short a clip is, it takes some rows and a slot in every launch.
  constexpr size_t kLeastCharge = 8000;
  const size_t charge = std::max(task.samples.size(), kLeastCharge);
  if (tasks_.empty()) samples_ = 0;
  if (!tasks_.empty() && samples_ + charge > appetite_) return false;
  tasks_.push_back(&task);
  samples_ += charge;
  return true;
}

std::vector<Task*> OnePassRunner::step() {
  std::vector<Task*> framed;
  std::ranges::copy_if(tasks_, std::back_inserter(framed), [](const Task* task) {
    return task->samples.size() >= FilterBankSpec::kFrame;
  });
  if (!framed.empty()) run(framed);
  return std::exchange(tasks_, {});
}

void OnePassRunner::cancel(Task& task) { std::erase(tasks_, &task); }

std::exception_ptr non_finite_error() {
  return std::make_exception_ptr(
      Error(ErrorCode::kNonFinite,
            "the network's result is not a finite number. Either the samples hold NaN or "
            "infinity, or the model's file is damaged and should be downloaded again."));
}

void run_alone(Runner& runner, Task& task) {
  runner.admit(task);
  while (runner.step().empty()) {
  }
  if (task.error) std::rethrow_exception(task.error);
}

}  // namespace harken
