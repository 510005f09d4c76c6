#include "pipeline/endpointer.h"

#include <algorithm>

namespace harken {

void SpeechVotes::push(float silence_probability) {
  votes_ <<= 1;
  votes_[0] = 1.0 - silence_probability >= silence_probability + margin_;

  // At exactly the needed votes, the official model rises and falls by turns.
  const bool was_speaking = speaking_;
  speaking_ = was_speaking ? count() > kNeeded : count() >= kNeeded;
  quiet_frames_ = speaking_ || was_speaking ? 0 : quiet_frames_ + 1;
}

Endpointer::Endpointer(int pause) : quiet_frames_to_close_(pause - SpeechVotes::kFramesToFall) {}

int Endpointer::lag() const { return quiet_frames_to_close_ - SpeechVotes::kQuietFramesKept; }

int Endpointer::frames_to_news() const {
  if (open_since_) return static_cast<int>(quiet_frames_to_close_ - votes_.quiet_frames());
  return std::max(SpeechVotes::kNeeded - votes_.count(), 1);
}

std::optional<FrameRange> Endpointer::push(float silence_probability) {
  const int64_t frame = frames_++;
  votes_.push(silence_probability);
  if (!open_since_) {
    if (votes_.speaking()) open_since_ = std::max(earliest_start_, frame - kLookBack);
    return std::nullopt;
  }
  if (votes_.quiet_frames() < quiet_frames_to_close_) return std::nullopt;

  const FrameRange speech = {*open_since_, frames_ - lag()};
  earliest_start_ = speech.end;
  open_since_.reset();
  votes_.clear();
  return speech;
}

}  // namespace harken
