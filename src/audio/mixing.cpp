#include "audio/mixing.h"

#include <cmath>
#include <span>
#include <type_traits>

#include "audio/byte_input.h"
#include "base/wide_vectors.h"

namespace harken {
namespace {

constexpr int kMinSampleRate = 1000;
constexpr int kMaxSampleRate = 768000;
constexpr int kMaxChannels = 64;

template <class Sample>
float to_float(Sample sample) {
  if constexpr (std::is_floating_point_v<Sample>) {
    return static_cast<float>(sample);
  } else if constexpr (std::is_unsigned_v<Sample>) {
    return static_cast<float>(sample - 128) / 128;
  } else {
    return static_cast<float>(sample) / static_cast<float>(1ULL << (8 * sizeof(Sample) - 1));
  }
}

// Stereo becomes its mean, as in the models' own front ends. With more channels the mean would
// bury a voice that is in only one of them, so their power is kept instead.
float channel_gain(int channels) {
  return channels == 2 ? 0.5F : 1 / std::sqrt(static_cast<float>(channels));
}

// `stride` may be a constant, so that the usual layouts are vectorised.
template <class Sample>
void add_channel(std::span<float> mono, const Sample* samples, auto stride, float gain) {
  with_wide_vectors([=] {
    for (size_t i = 0; i < mono.size(); ++i) mono[i] += gain * to_float(samples[i * stride]);
  });
}

template <class Sample>
void mix_as(std::span<float> mono, const SoundBlock& block) {
  const bool planar = av_sample_fmt_is_planar(block.format) != 0;
  const size_t stride = planar ? 1 : block.channels;
  const float gain = channel_gain(block.channels);
  for (int channel = 0; channel < block.channels; ++channel) {
    const Sample* samples = reinterpret_cast<const Sample*>(block.planes[planar ? channel : 0]) +
                            (planar ? 0 : channel);
    if (stride == 1) {
      add_channel(mono, samples, std::integral_constant<size_t, 1>(), gain);
    } else if (stride == 2) {
      add_channel(mono, samples, std::integral_constant<size_t, 2>(), gain);
    } else {
      add_channel(mono, samples, stride, gain);
    }
  }
}

// Adds to `mono`.
void mix(std::span<float> mono, const SoundBlock& block) {
  switch (av_get_packed_sample_fmt(block.format)) {
    case AV_SAMPLE_FMT_U8:
      return mix_as<uint8_t>(mono, block);
    case AV_SAMPLE_FMT_S16:
      return mix_as<int16_t>(mono, block);
    case AV_SAMPLE_FMT_S32:
      return mix_as<int32_t>(mono, block);
    case AV_SAMPLE_FMT_S64:
      return mix_as<int64_t>(mono, block);
    case AV_SAMPLE_FMT_FLT:
      return mix_as<float>(mono, block);
    case AV_SAMPLE_FMT_DBL:
      return mix_as<double>(mono, block);
    default:
      fail(ErrorCode::kBadAudio, "FFmpeg gave the unknown sample format ", block.format);
  }
}

}  // namespace

void check_sound_limits(const std::string& name, int sample_rate, int channels) {
  if (sample_rate < kMinSampleRate || sample_rate > kMaxSampleRate) {
    fail_to_read(name, "its sample rate is ", sample_rate, " Hz, and Harken takes ", kMinSampleRate,
                 " to ", kMaxSampleRate, " Hz. Correct the rate, or resample the sound.");
  }
  if (channels < 1 || channels > kMaxChannels) {
    fail_to_read(name, "it has ", channels, " channels, and Harken takes 1 to ", kMaxChannels,
                 ". Correct the count, or mix the sound down.");
  }
}

void MonoSound::append(const SoundBlock& block) {
  if (block.length == 0) return;
  if (parts.empty() || parts.back().sample_rate != block.sample_rate) {
    parts.push_back({block.sample_rate, 0});
  }
  parts.back().length += block.length;
  samples.resize(samples.size() + block.length);
  mix(std::span(samples).last(block.length), block);
}

void MonoSound::clear() {
  parts.clear();
  samples.clear();
}

}  // namespace harken
