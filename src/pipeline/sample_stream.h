// An input's samples on its own clock, of which only a recent stretch is in memory.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "audio/audio_source.h"

namespace harken {

inline double seconds(int64_t samples) { return static_cast<double>(samples) / kSampleRate; }

// A stretch of an input that stays valid for as long as the input does.
struct Clip {
  int64_t start = 0;
  std::span<const float> samples;
  std::shared_ptr<const void> owner;  // null if the samples are the caller's

  static Clip owning(int64_t start, std::vector<float> samples);
  int64_t size() const { return std::ssize(samples); }
};

// A clip of speech, with a little of the pauses around it.
struct Speech {
  Clip with_margins;
  int64_t start = 0;  // of the speech itself
  int64_t end = 0;

  Clip bare() const {
    return {start, with_margins.samples.subspan(start - with_margins.start, end - start),
            with_margins.owner};
  }
};

class SampleStream {
 public:
  explicit SampleStream(AudioSource& source) : source_(&source), blocks_(1) {}
  // Samples that are already as the models want them are never copied.
  explicit SampleStream(std::span<const float> samples) : blocks_{{0, samples}} {}
  // One that is not read, but given its samples as they come.
  static SampleStream live();

  // How far the input has been read, and whether that is all of it.
  int64_t end() const { return blocks_.back().start + blocks_.back().size(); }
  bool ended() const { return source_ == nullptr && !awaits_samples_; }
  bool is_live() const { return is_live_; }
  double expected_seconds() const;
  // Whether the latest read had to wait for its sound, as from a microphone.
  bool is_slow() const { return is_slow_; }

  void set_helpers(int threads);
  void read_until(int64_t position);
  void forget_before(int64_t position);
  // These two are for a live one.
  void append(std::vector<float> samples);
  void close() { awaits_samples_ = false; }

  Clip clip(int64_t begin, int64_t end) const;

 private:
  AudioSource* source_ = nullptr;
  bool is_live_ = false;
  bool awaits_samples_ = false;
  bool is_slow_ = false;
  std::deque<Clip> blocks_;  // never empty; each starts no later than the last one ends
};

}  // namespace harken
