// Mixing and resampling, seen through open_audio_samples().
#include <cmath>
#include <limits>

#include "audio/listening.h"

namespace harken {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FloatEq;
using testing::HasSubstr;

std::vector<float> convert(const std::vector<float>& samples, int sample_rate, int channels = 1) {
  return read_all(*open_audio_samples(samples, sample_rate, channels));
}

TEST(Samples, MonoAtTheModelsRateIsCopied) {
  std::vector<float> samples = tone(440, kSampleRate, 1);
  samples[5] = 1.5F;
  EXPECT_TRUE(convert(samples, kSampleRate) == samples);
  EXPECT_TRUE(convert({}, kSampleRate).empty());
  EXPECT_TRUE(convert({}, 44100).empty());
  EXPECT_EQ(open_audio_samples(samples, 4000, 2)->expected_seconds(), 2);
}

TEST(Samples, StereoBecomesItsMean) {
  EXPECT_THAT(convert({1, 0, 0.25F, 0.5F, -1, -1}, kSampleRate, 2), ElementsAre(0.5, 0.375, -1));
}

TEST(Samples, EveryOneOfManyChannelsIsHeard) {
  for (int channel = 0; channel < 6; ++channel) {
    std::vector<float> frame(6);
    frame[channel] = 1;
    EXPECT_THAT(convert(frame, kSampleRate, 6), ElementsAre(FloatEq(1 / std::sqrt(6.0F))));
  }
}

TEST(Samples, ResamplingKeepsLengthAndPhase) {
  const std::vector<float> expected = tone(440, kSampleRate, 1);
  for (const int sample_rate : {2000, 8000, 11025, 22050, 44100, 44101, 48000, 192000, 768000}) {
    const std::vector<float> samples = convert(tone(440, sample_rate, 1), sample_rate);
    ASSERT_EQ(samples.size(), kSampleRate) << sample_rate;
    // Within the filter's reach of either end, the missing sound matters.
    for (int i = 300; i < kSampleRate - 300; ++i) {
      ASSERT_NEAR(samples[i], expected[i], 2e-5) << sample_rate << " Hz, sample " << i;
    }
  }
}

TEST(Samples, TheFilterIsFlatToSevenKilohertzAndStopsAliases) {
  for (const int sample_rate : {22050, 44100, 48000}) {
    const auto gain = [&](double hertz_in, double hertz_out) {
      return 2 * amplitude(convert(tone(hertz_in, sample_rate, 1), sample_rate), hertz_out, 0.4);
    };
    EXPECT_NEAR(gain(7000, 7000), 1, 1e-3) << sample_rate;
    EXPECT_LT(gain(8500, 7500), 1e-4) << sample_rate;
    EXPECT_LT(gain(11000, 5000), 1e-4) << sample_rate;
  }
}

TEST(Samples, TenMillisecondsSurviveResampling) {
  for (const int sample_rate : {8000, 44100, 48000}) {
    EXPECT_EQ(convert(tone(440, sample_rate, 0.01), sample_rate).size(), 160) << sample_rate;
  }
}

TEST(Samples, ANonFiniteSampleIsAnErrorThatSaysWhere) {
  for (const float bad : {std::nanf(""), -std::numeric_limits<float>::infinity()}) {
    for (const int sample_rate : {kSampleRate, 48000}) {
      std::vector<float> samples = tone(440, sample_rate, 2);
      samples[sample_rate * 5 / 4] = bad;
      const auto says_where = AllOf(HasSubstr("NaN or infinite"), HasSubstr("at 1.25 s"));
      EXPECT_THAT(error_of(ErrorCode::kBadAudio, [&] { convert(samples, sample_rate); }),
                  says_where);
      const Wav wav{.codec = 3,
                    .sample_rate = static_cast<uint32_t>(sample_rate),
                    .bits = 32,
                    .data = bytes_of(samples)};
      EXPECT_THAT(error_of(ErrorCode::kBadAudio, [&] { hear_bytes(wav.bytes()); }), says_where);
    }
  }
}

TEST(Samples, AbsurdShapesAreRefused) {
  const auto refusal = [](int sample_rate, int channels) {
    return error_of(ErrorCode::kBadAudio, [&] { convert({0, 0, 0}, sample_rate, channels); });
  };
  for (const int sample_rate : {-1, 0, 999, 768001}) {
    EXPECT_THAT(refusal(sample_rate, 1), HasSubstr("1000 to 768000 Hz"));
  }
  for (const int channels : {-1, 0, 65}) {
    EXPECT_THAT(refusal(kSampleRate, channels), HasSubstr("1 to 64"));
  }
  EXPECT_THAT(refusal(kSampleRate, 2), HasSubstr("3 samples do not divide among 2 channels"));
}

}  // namespace
}  // namespace harken
