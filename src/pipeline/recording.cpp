#include "pipeline/recording.h"

#include <algorithm>
#include <cmath>

namespace harken {

Recording::Recording(Engine& engine, Scheduler::Client& client, Input input, size_t index,
                     const Order& order, const Observer& observer)
    : engine_(engine),
      order_(order),
      observer_(observer),
      name_(std::move(input.name)),
      index_(index),
      is_split_(input.is_split) {
  for (SampleStream& side : input.sides) {
    sides_.push_back(
        {std::make_unique<Job>(engine, client, std::move(side), order.request, observer)});
  }
}

bool Recording::advance() {
  bool progressed = false;
  for (Side& side : sides_) progressed = side.job->advance(side.ready) || progressed;
  deliver();
  return progressed;
}

// In order of their starts, so a segment waits for every side that could still find an earlier one.
void Recording::deliver() {
  const auto next_start = [](const Side& side) -> double {
    if (!side.ready.empty()) return side.ready.front().start_seconds;
    return side.job->finished() ? INFINITY : side.job->seconds_done();
  };
  for (;;) {
    const auto side = std::ranges::min_element(sides_, {}, next_start);
    if (side->ready.empty()) return;
    Segment segment = std::move(side->ready.front());
    side->ready.pop_front();
    if (is_split_) segment.channel = static_cast<int>(side - sides_.begin()) + 1;
    add_segment(transcript_, std::move(segment), order_, index_);
  }
}

bool Recording::finished() const {
  return std::ranges::all_of(sides_, [](const Side& side) { return side.job->finished(); });
}

Progress Recording::progress() const {
  double done = 0;
  for (const Side& side : sides_) done += side.job->seconds_done();
  return {Activity::kTranscribe, name_, done / static_cast<double>(sides_.size()),
          sides_.front().job->seconds_expected()};
}

Transcript Recording::take_transcript() {
  const LoadedModel* model = nullptr;
  for (const Side& side : sides_) {
    if (model == nullptr) model = side.job->model();
    transcript_.token_count += side.job->token_count();
    std::ranges::move(side.job->tokens(), std::back_inserter(transcript_.tokens));
  }
  if (model == nullptr) engine_.announce(nullptr, "", observer_);
  LanguageShares spoken;
  for (const Segment& segment : transcript_.segments) {
    spoken[segment.language] += segment.end_seconds - segment.start_seconds;
  }
  transcript_.model = model != nullptr ? model->name : "";
  transcript_.device = (model != nullptr ? model->runner->device() : engine_.device())->name();
  transcript_.language = largest_share(spoken);
  transcript_.duration_seconds = sides_.front().job->seconds_expected();
  return std::move(transcript_);
}

}  // namespace harken
