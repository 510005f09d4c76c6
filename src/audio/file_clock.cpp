#include "audio/file_clock.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "audio/audio_source.h"

namespace harken {
namespace {

constexpr double kJitterSeconds = 0.08;  // containers round their times, some of them coarsely
constexpr double kLatestStartSeconds = 3600;
constexpr double kLongestOverlapSeconds = 0.5;

}  // namespace

void FileClock::follow(const std::vector<FrameNote>& frames) {
  if (!demuxer_.stores_times()) return;
  for (const FrameNote& frame : frames) {
    if (frame.start_ticks != AV_NOPTS_VALUE) {
      follow(to_seconds(frame.start_ticks, demuxer_.track().time_base));
    }
    decoded_seconds_ += frame.seconds;
  }
}

void FileClock::follow(double start_seconds) {
  const double offset = start_seconds - decoded_seconds_;
  if (!offset_seconds_) {
    const double lateness = offset - demuxer_.others_start_seconds().value_or(offset);
    if (lateness > 0 && lateness <= kLatestStartSeconds) fill(lateness);
    offset_seconds_ = offset;
  }
  // One damaged time must not shift all that follows, so a jump counts when the next frame agrees.
  const double jump = offset - *offset_seconds_;
  if (std::abs(jump - std::exchange(last_jump_seconds_, jump)) > kJitterSeconds) return;
  if (jump < kJitterSeconds && jump > -kLongestOverlapSeconds) return;
  if (jump > 0 && jump <= demuxer_.longest_dropout_seconds()) fill(jump);
  offset_seconds_ = offset;
  last_jump_seconds_ = 0;
}

void FileClock::fill(double seconds) {
  const int64_t length = std::llround(seconds * kSampleRate);
  if (length > 0) gaps_.push_back({std::llround(decoded_seconds_ * kSampleRate), length});
}

std::span<const float> FileClock::take(std::span<const float>& decoded) {
  static constexpr std::array<float, 4096> kSilence{};
  if (!gaps_.empty() && gaps_.front().position <= taken_) {
    const int64_t count = std::min(gaps_.front().length, std::ssize(kSilence));
    if ((gaps_.front().length -= count) == 0) gaps_.pop_front();
    return std::span(kSilence).first(count);
  }
  int64_t count = std::ssize(decoded);
  if (!gaps_.empty()) count = std::min(count, gaps_.front().position - taken_);
  taken_ += count;
  return std::exchange(decoded, decoded.subspan(count)).first(count);
}

}  // namespace harken
