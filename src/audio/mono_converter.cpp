#include "audio/mono_converter.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <type_traits>

#include "audio/audio_source.h"
#include "audio/byte_input.h"

namespace harken {
namespace {

constexpr int kMinSampleRate = 1000;
constexpr int kMaxSampleRate = 768000;
constexpr int kMaxChannels = 64;

// A Kaiser-windowed sinc of twice FFmpeg's default length: flat to 7 kHz, and stopped by 8.5 kHz.
constexpr int kFilterTaps = 64;
constexpr double kFilterCutoff = 0.97;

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

template <class Sample>
void mix_as(std::span<float> mono, const SoundBlock& block) {
  const bool planar = av_sample_fmt_is_planar(block.format) != 0;
  const size_t stride = planar ? 1 : block.channels;
  const float gain = channel_gain(block.channels);
  for (int channel = 0; channel < block.channels; ++channel) {
    const Sample* samples = reinterpret_cast<const Sample*>(block.planes[planar ? channel : 0]) +
                            (planar ? 0 : channel);
    for (size_t i = 0; i < mono.size(); ++i) {
      const float share = gain * to_float(samples[i * stride]);
      mono[i] = channel == 0 ? share : mono[i] + share;
    }
  }
}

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

FfmpegPtr<SwrContext> make_resampler(int sample_rate) {
  AVChannelLayout mono{};
  av_channel_layout_default(&mono, 1);
  SwrContext* context = nullptr;
  check_ffmpeg(swr_alloc_set_opts2(&context, &mono, AV_SAMPLE_FMT_FLTP, kSampleRate, &mono,
                                   AV_SAMPLE_FMT_FLTP, sample_rate, 0, nullptr));
  FfmpegPtr<SwrContext> resampler = own(context);
  check_ffmpeg(av_opt_set_int(context, "filter_size", kFilterTaps, 0));
  check_ffmpeg(av_opt_set_double(context, "cutoff", kFilterCutoff, 0));
  check_ffmpeg(swr_init(context));
  return resampler;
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

std::string seconds_text(double seconds) {
  return concat(std::fixed, std::setprecision(2), seconds, " s");
}

std::span<const float> MonoConverter::convert(const SoundBlock& block) {
  check_sound_limits(name_, block.sample_rate, block.channels);
  mono_.resize(block.length);
  mix(mono_, block);
  check_finite(block.sample_rate);
  seconds_ += static_cast<double>(block.length) / block.sample_rate;

  output_.clear();
  if (block.sample_rate != sample_rate_) change_rate(block.sample_rate);
  if (resampler_) {
    if (!mono_.empty()) resample(mono_.data(), block.length);
  } else {
    output_.insert(output_.end(), mono_.begin(), mono_.end());
  }
  return output_;
}

std::span<const float> MonoConverter::finish() {
  output_.clear();
  change_rate(kSampleRate);
  return output_;
}

void MonoConverter::check_finite(int sample_rate) const {
  const auto is_bad = [](float sample) { return !std::isfinite(sample); };
  int any_bad = 0;  // unlike a search, this loop is vectorised
  for (const float sample : mono_) any_bad |= static_cast<int>(is_bad(sample));
  if (any_bad == 0) return;
  const auto index = std::ranges::find_if(mono_, is_bad) - mono_.begin();
  fail_to_read(name_, "the sample at ",
               seconds_text(seconds_ + static_cast<double>(index) / sample_rate),
               " is NaN or infinite. Check the program that made this sound.");
}

void MonoConverter::change_rate(int sample_rate) {
  if (resampler_) resample(nullptr, 0);
  resampler_ = sample_rate == kSampleRate ? nullptr : make_resampler(sample_rate);
  sample_rate_ = sample_rate;
}

// Appends to the output. A null input flushes the filter.
void MonoConverter::resample(const float* input, int count) {
  const auto* input_plane = reinterpret_cast<const uint8_t*>(input);
  const size_t start = output_.size();
  const int room = check_ffmpeg(swr_get_out_samples(resampler_.get(), count));
  output_.resize(start + room);
  auto* output_plane = reinterpret_cast<uint8_t*>(output_.data() + start);
  const int made = check_ffmpeg(swr_convert(resampler_.get(), &output_plane, room,
                                            input != nullptr ? &input_plane : nullptr, count));
  output_.resize(start + made);
}

}  // namespace harken
