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
  DecodedSource(const ByteSource& bytes, const Observer& observer)
      : decoder_(bytes, observer) {
    refill();  // so that sound which cannot be decoded fails on opening
  }

  double expected_seconds() const override { return decoder_.expected_seconds(); }

 void set_helpers(int threads) override { decoder_.set_helpers(threads); }

 private:
  std::optional<std::span<const float>> next_block() override { return decoder_.next_samples(); }

  Decoder decoder_;
};

class SampleSource final : public BlockSource {
 public:
  SampleSource(std::span<const float> samples, int sample_rate, int channels)
      : samples_(samples), sample_rate_(sample_rate), channels_(channels) {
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
    sound_.append({&plane, AV_SAMPLE_FMT_FLT, channels_, sample_rate_, static_cast<int>(length)});
    output_.clear();
    resampler_.convert(sound_, output_);
    if (position_ == samples_.size()) resampler_.finish(output_);
    return output_;
  }

  std::span<const float> samples_;
  int sample_rate_;
  int channels_;
  size_t position_ = 0;
  MonoSound sound_;
  Resampler resampler_{kName, {}};
  std::vector<float> output_;
};

std::unique_ptr<AudioSource> decode(const ByteSource& bytes, const Observer& observer) {
  const QuietFfmpeg quiet;
  return std::make_unique<DecodedSource>(bytes, observer);
}

}  // namespace

std::unique_ptr<AudioSource> open_audio_file(const Path& path, const Observer& observer) {
  return decode(bytes_of_file(path), observer);
}

std::unique_ptr<AudioSource> open_audio_bytes(std::span<const std::byte> bytes,
                                              const std::string& name, const Observer& observer) {
  return decode(bytes_of_memory(bytes, name), observer);
}

std::unique_ptr<AudioSource> open_audio_stream(ByteReader reader, const std::string& name,
                                               const Observer& observer) {
  return decode(bytes_of_pipe(std::move(reader), name), observer);
}

std::unique_ptr<AudioSource> open_audio_samples(std::span<const float> samples, int sample_rate,
                                                int channels) {
  return std::make_unique<SampleSource>(samples, sample_rate, channels);
}

}  // namespace harken
