// Brings mono sound to 16 kHz.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "audio/mixing.h"

namespace harken {

// A time for messages: "12.34 s".
std::string seconds_text(double seconds);

class Resampler {
 public:
  // All that the samples to come depend on, of the sound so far.
  struct Past {
    int sample_rate = 0;
    int64_t length = 0;  // of the sound at that rate
    double seconds = 0;
    std::vector<float> tail;

    void extend(int rate, std::span<const float> samples);
    void extend(const MonoSound& sound);
  };

  // It gives the very samples that one would which had converted all of the past.
  Resampler(std::string name, Past past);

  const Past& past() const { return past_; }

  // These append to `output`. Throws kBadAudio if a sample is not finite.
  void convert(const MonoSound& sound, std::vector<float>& output);
  // What the filter has held back.
  void finish(std::vector<float>& output);

 private:
  void check_finite(int sample_rate, std::span<const float> samples) const;
  void filter(const float* input, size_t count, std::vector<float>& output);

  std::string name_;
  Past past_;
  FfmpegPtr<SwrContext> filter_;  // null at 16 kHz
};

}  // namespace harken
