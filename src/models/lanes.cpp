#include "models/lanes.h"

#include <algorithm>
#include <cmath>

#include "base/numeric.h"

namespace harken {
namespace {

// In seconds of work. A shorter part does not fill its share of the device, and a longer one delays
// the next part's start. On an H100, three to eight lanes did equally well.
constexpr double kShortestPart = 0.0015;
constexpr double kLongestPart = 0.012;

// Parts of about equal work, none of them empty.
std::vector<std::span<Task* const>> divide(std::span<Task* const> tasks, size_t total,
                                           size_t count) {
  std::vector<std::span<Task* const>> parts;
  size_t first = 0;
  size_t samples = 0;
  for (size_t end = 1; end <= tasks.size(); ++end) {
    samples += tasks[end - 1]->samples.size();
    if (end < tasks.size() && samples * count < total * (parts.size() + 1)) continue;
    parts.push_back(tasks.subspan(first, end - first));
    first = end;
  }
  return parts;
}

}  // namespace

void with_lanes(Ops& ops, const std::function<void()>& work) {
  ops.download({}, nullptr);  // the other lanes would not wait for what is on its way
  try {
    work();
  } catch (...) {
    ops.use_lane(0, 1);
    throw;
  }
  ops.use_lane(0, 1);
}

Lanes::Lanes(Ops& ops, double second_samples,
             const std::function<std::unique_ptr<Pass>()>& make_pass)
    : ops_(ops), second_samples_(second_samples), passes_(ops.traits().lanes) {
  std::ranges::generate(passes_, make_pass);
}

void Lanes::run(std::span<Task* const> tasks) {
  size_t total = 0;
  for (const Task* task : tasks) total += task->samples.size();
  const double seconds = static_cast<double>(total) / second_samples_;
  const size_t lanes =
      std::min({passes_.size(), tasks.size(), static_cast<size_t>(seconds / kShortestPart)});
  if (lanes <= 1) {
    passes_[0]->start(tasks);
    passes_[0]->resume();
    return passes_[0]->finish();
  }

  // A launch is shaped for its longest clip, so clips of like length go together.
  std::vector<Task*> sorted(tasks.begin(), tasks.end());
  std::ranges::stable_sort(sorted, std::greater(), [](Task* task) { return task->samples.size(); });
  const auto count = round_up(static_cast<size_t>(std::ceil(seconds / kLongestPart)), lanes);
  with_lanes(ops_, [&] { run_parts(divide(sorted, total, count)); });
}

void Lanes::run_parts(const std::vector<std::span<Task* const>>& parts) {
  const size_t lanes = std::min(passes_.size(), parts.size());
  for (size_t i = 0; i < parts.size() + lanes; ++i) {
    // A whole round resumes before any of it is waited for, so that those halves overlap too.
    if (i >= lanes && i % lanes == 0) {
      for (size_t lane = 0; lane < lanes && i - lanes + lane < parts.size(); ++lane) {
        ops_.use_lane(static_cast<int>(lane), static_cast<int>(lanes));
        passes_[lane]->resume();
      }
    }
    ops_.use_lane(static_cast<int>(i % lanes), static_cast<int>(lanes));
    if (i >= lanes) passes_[i % lanes]->finish();
    if (i < parts.size()) passes_[i % lanes]->start(parts[i]);
  }
}

}  // namespace harken
