// Turns sound of any sample format and channel count into mono floats, at the rate that it has.
#pragma once

#include <cstdint>
#include <span>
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

  void clear();
};

class Mixer {
 public:
  // `channel` is the one to take, from 1, or 0 to mix them all.
  explicit Mixer(int channel) : channel_(channel) {}

  // The block must be within the limits.
  void append(const SoundBlock& block, MonoSound& sound);
  // The same for interleaved floats, with a result that does not depend on how they are divided
  // among the calls.
  void append_live(std::span<const float> samples, int channels, int sample_rate, MonoSound& sound);

 private:
  enum class Phase { kFollowed, kKept };

  void append(const SoundBlock& block, MonoSound& sound, Phase phase);
  template <class Sample>
  void mix(std::span<float> mono, const SoundBlock& block, Phase phase);
  template <class Sample>
  void follow_phase(const Sample* left, const Sample* right, size_t stride,
                    const SoundBlock& block);

  int channel_;
  // Of the last second or so of a stereo pair's sum and difference.
  float sum_energy_ = 0;
  float difference_energy_ = 0;
  bool is_opposed_ = false;
  std::vector<float> unjudged_;  // the latest live samples
};

}  // namespace harken
