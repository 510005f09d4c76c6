// FSMN-VAD's endpointing in its fixed mode: from each frame's score to stretches of speech.
// It sets no limit to their length, since the pipeline finds better cuts than a timer does.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>

namespace harken {

// [begin, end), in frames of 10 ms.
struct FrameRange {
  int64_t begin;
  int64_t end;
};

// The official model's vote over the last twenty frames, which every mode shares.
class SpeechVotes {
 public:
  static constexpr int kNeeded = 15;
  static constexpr int kFramesToFall = 15;  // as the official model reckons the votes' delay
  static constexpr int kQuietFramesKept = 11;

  // A frame votes for speech if that is more probable than silence by `margin`.
  explicit SpeechVotes(double margin) : margin_(margin) {}

  void push(float silence_probability);
  void clear() { *this = SpeechVotes(margin_); }

  int count() const { return static_cast<int>(votes_.count()); }
  bool speaking() const { return speaking_; }
  int64_t quiet_frames() const { return quiet_frames_; }

 private:
  double margin_;
  std::bitset<20> votes_;
  bool speaking_ = false;
  int64_t quiet_frames_ = 0;
};

class Endpointer {
 public:
  // Speech is opened up to this many frames after its start.
  static constexpr int kLookBack = 40;
  static constexpr int kUsualPause = 80;

  // `pause` is how many frames of silence end speech: 30 or more.
  explicit Endpointer(int pause = kUsualPause);

  // Speech is closed this many frames after its end.
  int lag() const;
  // At least this many more frames are needed to open or close speech.
  int frames_to_news() const;
  // Whether no recent frame was speech.
  bool is_idle() const { return !open_since_ && votes_.count() == 0; }

  // Returns the speech that this frame closes, if any.
  std::optional<FrameRange> push(float silence_probability);

  int64_t frames() const { return frames_; }
  // Where the speech began that is still going on.
  std::optional<int64_t> open_since() const { return open_since_; }

 private:
  int quiet_frames_to_close_;
  SpeechVotes votes_{0.6};
  std::optional<int64_t> open_since_;
  int64_t earliest_start_ = 0;
  int64_t frames_ = 0;
};

}  // namespace harken
