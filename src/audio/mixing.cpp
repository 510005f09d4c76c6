#include "audio/mixing.h"

#include <algorithm>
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

// `stride` may be a constant, so that the usual layouts are vectorised.
template <class Sample>
void add_channel(std::span<float> mono, const Sample* samples, auto stride, float gain) {
  with_wide_vectors([=] {
    for (size_t i = 0; i < mono.size(); ++i) mono[i] += gain * to_float(samples[i * stride]);
  });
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

// A miswired microphone or cable inverts one channel, and the mean of the two is then silent.
template <class Sample>
void Mixer::follow_phase(const Sample* left, const Sample* right, size_t stride,
                         const SoundBlock& block) {
  constexpr int kStep = 31;  // a few samples tell
  const float memory =
      std::exp(-static_cast<float>(block.length) / static_cast<float>(block.sample_rate));
  sum_energy_ *= memory;
  difference_energy_ *= memory;
  for (size_t i = 0; i < block.length; i += kStep) {
    const float a = to_float(left[i * stride]);
    const float b = to_float(right[i * stride]);
    sum_energy_ += (a + b) * (a + b);
    difference_energy_ += (a - b) * (a - b);
  }
  is_opposed_ = difference_energy_ > (is_opposed_ ? 2.0F : 8.0F) * sum_energy_;
}

template <class Sample>
void Mixer::mix(std::span<float> mono, const SoundBlock& block, Phase phase) {
  const bool planar = av_sample_fmt_is_planar(block.format) != 0;
  const size_t stride = planar ? 1 : block.channels;
  const auto samples_of = [&](int channel) {
    return reinterpret_cast<const Sample*>(block.planes[planar ? channel : 0]) +
           (planar ? 0 : channel);
  };
  const auto add = [&](int channel, float gain) {
    if (stride == 1) {
      add_channel(mono, samples_of(channel), std::integral_constant<size_t, 1>(), gain);
    } else if (stride == 2) {
      add_channel(mono, samples_of(channel), std::integral_constant<size_t, 2>(), gain);
    } else {
      add_channel(mono, samples_of(channel), stride, gain);
    }
  };
  if (channel_ > 0) {
    if (channel_ <= block.channels) add(channel_ - 1, 1);
  } else if (block.channels == 2) {
    // The mean, as in the models' own front ends.
    if (phase == Phase::kFollowed) follow_phase(samples_of(0), samples_of(1), stride, block);
    add(0, 0.5F);
    add(1, is_opposed_ ? -0.5F : 0.5F);
  } else {
    // The mean would bury a voice that is in only one of many, so their power is kept instead.
    const float gain = 1 / std::sqrt(static_cast<float>(block.channels));
    for (int channel = 0; channel < block.channels; ++channel) add(channel, gain);
  }
}

void Mixer::append(const SoundBlock& block, MonoSound& sound) {
  append(block, sound, Phase::kFollowed);
}

// The phase is judged after every 10 ms of the stream, and holds for the next.
void Mixer::append_live(std::span<const float> samples, int channels, int sample_rate,
                        MonoSound& sound) {
  const int period = sample_rate / 100;
  const size_t period_size = static_cast<size_t>(period) * channels;
  while (!samples.empty()) {
    const auto part = samples.first(std::min(samples.size(), period_size - unjudged_.size()));
    samples = samples.subspan(part.size());
    const auto* plane = reinterpret_cast<const uint8_t*>(part.data());
    append({&plane, AV_SAMPLE_FMT_FLT, channels, sample_rate,
            static_cast<int>(part.size()) / channels},
           sound, Phase::kKept);
    if (channels != 2) continue;
    unjudged_.insert(unjudged_.end(), part.begin(), part.end());
    if (unjudged_.size() < period_size) continue;
    follow_phase(unjudged_.data(), &unjudged_[1], 2,
                 {.sample_rate = sample_rate, .length = period});
    unjudged_.clear();
  }
}

void Mixer::append(const SoundBlock& block, MonoSound& sound, Phase phase) {
  if (block.length == 0) return;
  if (sound.parts.empty() || sound.parts.back().sample_rate != block.sample_rate) {
    sound.parts.push_back({block.sample_rate, 0});
  }
  sound.parts.back().length += block.length;
  sound.samples.resize(sound.samples.size() + block.length);
  const std::span<float> mono = std::span(sound.samples).last(block.length);
  switch (av_get_packed_sample_fmt(block.format)) {
    case AV_SAMPLE_FMT_U8:
      return mix<uint8_t>(mono, block, phase);
    case AV_SAMPLE_FMT_S16:
      return mix<int16_t>(mono, block, phase);
    case AV_SAMPLE_FMT_S32:
      return mix<int32_t>(mono, block, phase);
    case AV_SAMPLE_FMT_S64:
      return mix<int64_t>(mono, block, phase);
    case AV_SAMPLE_FMT_FLT:
      return mix<float>(mono, block, phase);
    case AV_SAMPLE_FMT_DBL:
      return mix<double>(mono, block, phase);
    default:
      fail(ErrorCode::kBadAudio, "FFmpeg gave the unknown sample format ", block.format);
  }
}

void MonoSound::clear() {
  parts.clear();
  samples.clear();
}

}  // namespace harken
