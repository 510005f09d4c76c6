#include "pipeline/endpointer.h"

#include <algorithm>

namespace harken {
namespace {

constexpr int kVotesNeeded = 15;
constexpr int kFramesToFall = 15;  // as the official model reckons the votes' delay
constexpr int kQuietFramesKept = 11;

}  // namespace

Endpointer::Endpointer(int pause) : quiet_frames_to_close_(pause - kFramesToFall) {}

int Endpointer::lag() const { return quiet_frames_to_close_ - kQuietFramesKept; }

int Endpointer::frames_to_news() const {
  if (open_since_) return quiet_frames_to_close_ - quiet_frames_;
  return std::max(kVotesNeeded - static_cast<int>(votes_.count()), 1);
}

std::optional<FrameRange> Endpointer::push(float silence_probability) {
  constexpr double kSpeechMargin = 0.6;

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
  if (quiet_frames_ < quiet_frames_to_close_) return std::nullopt;

  const FrameRange speech = {*open_since_, frames_ - lag()};
  earliest_start_ = speech.end;
  open_since_.reset();
  votes_.reset();
  return speech;
}

}  // namespace harken
