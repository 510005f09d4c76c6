#include "pipeline/port_endpointer.h"

#include <algorithm>
#include <array>
#include <utility>

namespace harken {

void PortEndpointer::begin_minute() {
  constexpr std::array kPauses = {200, 20, 10};  // in frames
  if (std::exchange(has_closed_, false)) open_minutes_ = 0;
  if (open_since_) open_minutes_ = std::min<int>(open_minutes_ + 1, kPauses.size() - 1);
  quiet_frames_to_close_ = std::max(kPauses[open_minutes_] - SpeechVotes::kFramesToFall, 0);
}

std::optional<FrameRange> PortEndpointer::push(float silence_probability) {
  constexpr int64_t kMinute = 6000;
  const int64_t frame = frames_++;
  if (frame % kMinute == 0) begin_minute();
  votes_.push(silence_probability);
  if (!open_since_) {
    if (votes_.speaking()) open_since_ = std::max(earliest_start_, frame - Endpointer::kLookBack);
    return std::nullopt;
  }

  const bool has_paused = votes_.quiet_frames() >= std::max(quiet_frames_to_close_, 1);
  if (!has_paused && frames_ - *open_since_ <= longest_) return std::nullopt;
  const int lag =
      has_paused ? std::max(quiet_frames_to_close_ - SpeechVotes::kQuietFramesKept, 0) : 0;
  const FrameRange speech = {*open_since_, frame - lag};
  earliest_start_ = speech.end;
  open_since_.reset();
  votes_.clear();
  has_closed_ = true;
  return speech;
}

std::optional<FrameRange> PortEndpointer::rest() const {
  if (!open_since_) return std::nullopt;
  return FrameRange{*open_since_, frames_};
}

}  // namespace harken
