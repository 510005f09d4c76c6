// Turns sound of any sample format and channel count into mono floats, at the rate that it has.
#pragma once

#include <cstdint>
#include <string>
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

struct MonoSound {
  struct Part {
    int sample_rate;
    size_t length;
  };
  std::vector<Part> parts;  // nearly always one
  std::vector<float> samples;

  // The block must be within the limits.
  void append(const SoundBlock& block);
  void clear();
};

}  // namespace harken
