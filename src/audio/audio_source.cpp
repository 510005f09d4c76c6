#include "audio/audio_source.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "audio/byte_input.h"
#include "audio/decoder.h"
#include "audio/resampler.h"

namespace harken {
namespace {

// Converts whole blocks, whatever sizes the caller reads, so that those cannot change a sample.
class BlockSource : public AudioSource {
 public:
  size_t read(std::span<float> samples) final {
    size_t count = 0;
    while (count < samples.size() && !(ready_.empty() && ended_)) {
      if (ready_.empty()) refill();
      const size_t part = std::min(ready_.size(), samples.size() - count);
      std::ranges::copy(ready_.first(part), samples.subspan(count).begin());
      ready_ = ready_.subspan(part);
      count += part;
    }
    return count;
  }

 protected:
  // Valid until the next call. Nothing at the end.
  virtual std::optional<std::span<const float>> next_block() = 0;

  void refill() {
    const std::optional<std::span<const float>> block = next_block();
    ended_ = !block;
    ready_ = block.value_or(std::span<const float>());
  }

 private:
  std::span<const float> ready_;
  bool ended_ = false;
};

class DecodedSource final : public BlockSource {
 public:
  DecodedSource(const ByteSource& bytes, int track, int channel, const Observer& observer)
      : decoder_(bytes, track, channel, observer) {
    refill();  // so that sound which cannot be decoded fails on opening
  }

  double expected_seconds() const override { return decoder_.expected_seconds(); }

  void set_helpers(int threads) override { decoder_.set_helpers(threads); }

  int channels() const { return decoder_.channels(); }

 private:
  std::optional<std::span<const float>> next_block() override { return decoder_.next_samples(); }

  Decoder decoder_;
};

class SampleSource final : public BlockSource {
 public:
  SampleSource(std::span<const float> samples, int sample_rate, int channels, int channel)
      : samples_(samples), sample_rate_(sample_rate), channels_(channels), mixer_(channel) {
    check_sound_limits(kName, sample_rate, channels);
    if (samples.size() % channels != 0) {
      fail_to_read(kName, samples.size(), " samples do not divide among ", channels,
                   " channels. Pass the same count for each channel.");
    }
  }

  double expected_seconds() const override {
    return static_cast<double>(samples_.size()) / channels_ / sample_rate_;
  }

 private:
  static constexpr const char* kName = "audio samples";
  static constexpr size_t kBlockLength = 2048;  // stays in the first-level cache

  std::optional<std::span<const float>> next_block() override {
    if (position_ == samples_.size()) return std::nullopt;
    const size_t length = std::min(kBlockLength, (samples_.size() - position_) / channels_);
    const auto* plane = reinterpret_cast<const uint8_t*>(&samples_[position_]);
    position_ += length * channels_;
    sound_.clear();
    mixer_.append({&plane, AV_SAMPLE_FMT_FLT, channels_, sample_rate_, static_cast<int>(length)},
                  sound_);
    output_.clear();
    resampler_.convert(sound_, output_);
    if (position_ == samples_.size()) resampler_.finish(output_);
    return output_;
  }

  std::span<const float> samples_;
  int sample_rate_;
  int channels_;
  Mixer mixer_;
  size_t position_ = 0;
  MonoSound sound_;
  Resampler resampler_{kName, {}};
  std::vector<float> output_;
};

}  // namespace

AudioSides open_audio(const ByteSource& bytes, const AudioChoice& choice,
                      const Observer& observer) {
  const QuietFfmpeg quiet;
  AudioSides sides;
  if (!choice.split_channels) {
    sides.push_back(std::make_unique<DecodedSource>(bytes, choice.track, 0, observer));
    return sides;
  }
  // Each side decodes for itself, so that one may run ahead without the other's sound piling up.
  static const Observer has_heard_it_once;
  const SharedBytes shared(bytes);
  auto first = std::make_unique<DecodedSource>(shared.reader(), choice.track, 1, observer);
  const int channels = first->channels();
  sides.push_back(std::move(first));
  for (int channel = 2; channel <= channels; ++channel) {
    sides.push_back(
        std::make_unique<DecodedSource>(shared.reader(), choice.track, channel, has_heard_it_once));
  }
  return sides;
}

std::unique_ptr<AudioSource> open_audio_samples(std::span<const float> samples, int sample_rate,
                                                int channels, int channel) {
  return std::make_unique<SampleSource>(samples, sample_rate, channels, channel);
}

}  // namespace harken
