#include "pipeline/endpointer.h"

#include <algorithm>

namespace harken {

std::optional<FrameRange> Endpointer::push(float silence_probability) {
  constexpr double kSpeechMargin = 0.6;
  constexpr size_t kVotesNeeded = 15;
  constexpr int kQuietFramesToClose = 65;  // 800 ms, less the 150 that the votes take to fall

  const int64_t frame = frames_++;
  votes_ <<= 1;
  votes_[0] = 1.0 - silence_probability >= silence_probability + kSpeechMargin;

  // At exactly the needed votes, the official model rises and falls by turns.
  const bool was_speaking = speaking_;
  speaking_ = was_speaking ? votes_.count() > kVotesNeeded : votes_.count() >= kVotesNeeded;
  quiet_frames_ = speaking_ || was_speaking ? 0 : quiet_frames_ + 1;

  if (!open_since_) {
    if (speaking_) open_since_ = std::max(earliest_start_, frame - kLookBack);
    quiet_frames_ = 0;
    return std::nullopt;
  }
  if (quiet_frames_ < kQuietFramesToClose) return std::nullopt;

  const FrameRange speech = {*open_since_, frames_ - kLag};
  earliest_start_ = speech.end;
  open_since_.reset();
  votes_.reset();
  return speech;
}

}  // namespace harken
