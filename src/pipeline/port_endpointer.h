// The endpointing of FunASR's llama.cpp runtime, for those who need its very segments. A pause must
// be long, unless speech was going on when the minute began, and a timer cuts long speech.
#pragma once

#include "pipeline/endpointer.h"

namespace harken {

class PortEndpointer {
 public:
  explicit PortEndpointer(int64_t longest_frames) : longest_(longest_frames) {}

  // Returns the speech that this frame closes, if any.
  std::optional<FrameRange> push(float silence_probability);
  // The speech that is still going on, up to the last frame.
  std::optional<FrameRange> rest() const;

 private:
  void begin_minute();

  int64_t longest_;
  SpeechVotes votes_{0.5};
  std::optional<int64_t> open_since_;
  int64_t earliest_start_ = 0;
  int64_t frames_ = 0;
  int quiet_frames_to_close_ = 0;
  int open_minutes_ = 0;     // that began within speech, since one in which some was closed
  bool has_closed_ = false;  // in this minute
};

}  // namespace harken
