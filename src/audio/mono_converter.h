// Turns sound of any sample format, channel count and rate into 16 kHz mono floats.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "audio/ffmpeg.h"

namespace harken {

struct SoundBlock {
  const uint8_t* const* planes;  // one for each channel if the format is planar, else one in all
  AVSampleFormat format;
  int channels;
  int sample_rate;
  int length;  // samples in each channel
};

// Throws kBadAudio if either figure is absurd.
void check_sound_limits(const std::string& name, int sample_rate, int channels);

// A time for messages: "12.34 s".
std::string seconds_text(double seconds);

// Each block may differ in kind from the last. Results are valid until the next call.
class MonoConverter {
 public:
  explicit MonoConverter(std::string name) : name_(std::move(name)) {}

  // Throws kBadAudio if a sample is not finite.
  std::span<const float> convert(const SoundBlock& block);
  // What the resampler has held back.
  std::span<const float> finish();

 private:
  void check_finite(int sample_rate) const;
  void change_rate(int sample_rate);
  void resample(const float* input, int count);

  std::string name_;
  int sample_rate_ = 0;
  double seconds_ = 0;
  FfmpegPtr<SwrContext> resampler_;  // null at 16 kHz
  std::vector<float> mono_;
  std::vector<float> output_;
};

}  // namespace harken
