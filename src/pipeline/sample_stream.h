// An input's samples on its own clock, of which only a recent stretch is in memory.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "audio/audio_source.h"

namespace harken {

// A stretch of an input that stays valid for as long as the input does.
struct Clip {
  int64_t start = 0;
  std::span<const float> samples;
  std::shared_ptr<const std::vector<float>> owner;  // null if the samples are the caller's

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
  explicit SampleStream(AudioSource& source) : source_(&source) {}
  // Samples that are already as the models want them are never copied.
  explicit SampleStream(std::span<const float> samples) : held_(samples) {}

  // How far the input has been read, and whether that is all of it.
  int64_t end() const { return first_ + std::ssize(held_); }
  bool ended() const { return source_ == nullptr; }
  double expected_seconds() const;

  void read_until(int64_t position);
  void forget_before(int64_t position);

  // Valid until the next of the two calls above.
  std::span<const float> view(int64_t begin, int64_t end) const {
    return held_.subspan(begin - first_, end - begin);
  }
  Clip clip(int64_t begin, int64_t end) const;

 private:
  AudioSource* source_ = nullptr;
  std::vector<float> buffer_;
  std::span<const float> held_;  // from first_ on
  int64_t first_ = 0;
};

}  // namespace harken
