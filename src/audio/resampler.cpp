#include "audio/resampler.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numeric>
#include <utility>

#include "audio/audio_source.h"
#include "audio/byte_input.h"
#include "base/wide_vectors.h"

namespace harken {
namespace {

// A Kaiser-windowed sinc of twice FFmpeg's default length: flat to 7 kHz, and stopped by 8.5 kHz.
constexpr int kFilterTaps = 64;
constexpr double kFilterCutoff = 0.97;

FfmpegPtr<SwrContext> make_filter(int sample_rate) {
  if (sample_rate == 0 || sample_rate == kSampleRate) return nullptr;
  AVChannelLayout mono{};
  av_channel_layout_default(&mono, 1);
  SwrContext* context = nullptr;
  check_ffmpeg(swr_alloc_set_opts2(&context, &mono, AV_SAMPLE_FMT_FLTP, kSampleRate, &mono,
                                   AV_SAMPLE_FMT_FLTP, sample_rate, 0, nullptr));
  FfmpegPtr<SwrContext> filter = own(context);
  check_ffmpeg(av_opt_set_int(context, "filter_size", kFilterTaps, 0));
  check_ffmpeg(av_opt_set_double(context, "cutoff", kFilterCutoff, 0));
  check_ffmpeg(swr_init(context));
  return filter;
}

// The shortest end of the past that is longer than the filter, and starts where an input and an
// output sample coincide.
size_t lead_in(const Resampler::Past& past) {
  const int64_t period = past.sample_rate / std::gcd(past.sample_rate, kSampleRate);
  const int64_t least = 2 * kFilterTaps * (past.sample_rate / kSampleRate + 1);
  return past.length - std::max<int64_t>(past.length - least, 0) / period * period;
}

}  // namespace

std::string seconds_text(double seconds) {
  return concat(std::fixed, std::setprecision(2), seconds, " s");
}

void Resampler::Past::extend(int rate, std::span<const float> samples) {
  if (std::exchange(sample_rate, rate) != rate) {
    length = 0;
    tail.clear();
  }
  length += std::ssize(samples);
  seconds += static_cast<double>(samples.size()) / rate;
  if (rate == kSampleRate) return;
  const size_t needed = lead_in(*this);
  samples = samples.last(std::min(needed, samples.size()));
  tail.erase(tail.begin(), tail.end() - static_cast<ptrdiff_t>(needed - samples.size()));
  tail.insert(tail.end(), samples.begin(), samples.end());
}

void Resampler::Past::extend(const MonoSound& sound) {
  const float* first = sound.samples.data();
  for (const MonoSound::Part& part : sound.parts) {
    extend(part.sample_rate, {std::exchange(first, first + part.length), part.length});
  }
}

Resampler::Resampler(std::string name, Past past)
    : name_(std::move(name)), past_(std::move(past)), filter_(make_filter(past_.sample_rate)) {
  std::vector<float> given_already;
  if (!past_.tail.empty()) filter(past_.tail.data(), past_.tail.size(), given_already);
}

void Resampler::convert(const MonoSound& sound, std::vector<float>& output) {
  std::span<const float> rest = sound.samples;
  for (const auto [sample_rate, length] : sound.parts) {
    const std::span<const float> part = std::exchange(rest, rest.subspan(length)).first(length);
    check_finite(sample_rate, part);
    if (sample_rate != past_.sample_rate) {
      finish(output);
      filter_ = make_filter(sample_rate);
    }
    if (filter_) {
      filter(part.data(), length, output);
    } else {
      output.insert(output.end(), part.begin(), part.end());
    }
    past_.extend(sample_rate, part);
  }
}

void Resampler::finish(std::vector<float>& output) {
  if (filter_) filter(nullptr, 0, output);
}

void Resampler::check_finite(int sample_rate, std::span<const float> samples) const {
  const auto is_bad = [](float sample) { return !std::isfinite(sample); };
  const int any_bad = with_wide_vectors([=] {
    int any = 0;  // unlike a search, this loop is vectorised
    for (const float sample : samples) any |= static_cast<int>(is_bad(sample));
    return any;
  });
  if (any_bad == 0) return;
  const auto index = std::ranges::find_if(samples, is_bad) - samples.begin();
  fail_to_read(name_, "the sample at ",
               seconds_text(past_.seconds + static_cast<double>(index) / sample_rate),
               " is NaN or infinite. Check the program that made this sound.");
}

// A null input flushes the filter.
void Resampler::filter(const float* input, size_t count, std::vector<float>& output) {
  const auto* input_plane = reinterpret_cast<const uint8_t*>(input);
  const size_t start = output.size();
  const int room = check_ffmpeg(swr_get_out_samples(filter_.get(), static_cast<int>(count)));
  output.resize(start + room);
  auto* output_plane = reinterpret_cast<uint8_t*>(output.data() + start);
  const int made =
      check_ffmpeg(swr_convert(filter_.get(), &output_plane, room,
                               input != nullptr ? &input_plane : nullptr, static_cast<int>(count)));
  output.resize(start + made);
}

}  // namespace harken
