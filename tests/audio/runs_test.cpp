// Long tracks are decoded in runs, on helper threads or not. The seams must not be heard.
#include <cmath>
#include <numeric>

#include "audio/listening.h"

namespace harken {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Heard hear_helped(std::string_view bytes, int helpers) {
  return hear_source([&](const Observer& observer) {
    auto source = open_audio_bytes(std::as_bytes(std::span(bytes)), "clip", observer);
    source->set_helpers(helpers);
    return source;
  });
}

// The worst of any 20 ms, relative to the sound there.
double worst_difference(const std::vector<float>& got, const std::vector<float>& expected) {
  constexpr size_t kBlock = kSampleRate / 50;
  double worst = 0;
  for (size_t first = 0; first + kBlock <= expected.size(); first += kBlock) {
    double difference = 0;
    double size = 1e-9;
    for (size_t i = first; i < first + kBlock; ++i) {
      difference += std::pow(got[i] - expected[i], 2);
      size += std::pow(expected[i], 2);
    }
    worst = std::max(worst, std::sqrt(difference / size));
  }
  return worst;
}

class LongRecording : public testing::TestWithParam<const char*> {};

TEST_P(LongRecording, HelpersAndPipesChangeNoSample) {
  const std::string bytes = recording(GetParam());
  const Heard alone = hear_bytes(bytes);
  EXPECT_NEAR(alone.seconds(), 65, 0.03);
  EXPECT_THAT(alone.warnings, ElementsAre());
  for (const int helpers : {1, 3}) {
    const Heard helped = hear_helped(bytes, helpers);
    EXPECT_TRUE(helped.samples == alone.samples) << helpers;
    EXPECT_THAT(helped.warnings, ElementsAre());
  }
  EXPECT_TRUE(hear_pipe(bytes).samples == alone.samples);
}

TEST_P(LongRecording, HelpersChangeNothingAboutDamage) {
  std::string bytes = recording(GetParam());
  bytes.replace(bytes.size() / 2, 3000, 3000, '\x55');
  bytes.resize(bytes.size() * 9 / 10);
  const Heard alone = hear_bytes(bytes);
  const Heard helped = hear_helped(bytes, 2);
  EXPECT_TRUE(helped.samples == alone.samples);
  EXPECT_EQ(helped.warnings, alone.warnings);
  EXPECT_THAT(alone.warnings, ElementsAre(HasSubstr("cut off")));
}

INSTANTIATE_TEST_SUITE_P(, LongRecording,
                         testing::Values("long.wav", "long_slow.wav", "long.flac", "long.mp3",
                                         "long.m4a", "long.opus", "long_voice.opus"),
                         name_test);

TEST(Runs, SoundAsOneDecoderDoes) {
  // AAC fills some bands from a noise generator, which starts afresh with each run, and the filters
  // of Opus's voice mode only converge.
  for (const auto& [name, tolerance] : {std::pair("long.mp3", 1e-6),
                                        {"long.m4a", 0.03},
                                        {"long.opus", 1e-6},
                                        {"long_voice.opus", 0.003}}) {
    const Heard whole = hear_bytes(recording(concat(name, ".wav")));
    const Heard in_runs = hear_helped(recording(name), 2);
    ASSERT_EQ(in_runs.samples.size(), whole.samples.size()) << name;
    EXPECT_LT(worst_difference(in_runs.samples, whole.samples), tolerance) << name;
  }
}

TEST(Runs, ResampleAsOneFilterDoes) {
  for (const int rate : {8000, 22050, 44100, 44101, 48000, 192000}) {
    const std::vector<float> sound = tone(997, rate, 45);
    const std::string bytes = Wav{.codec = 3,
                                  .sample_rate = static_cast<uint32_t>(rate),
                                  .bits = 32,
                                  .data = bytes_of(sound)}
                                  .bytes();
    EXPECT_TRUE(hear_helped(bytes, 2).samples == read_all(*open_audio_samples(sound, rate, 1)))
        << rate;
  }
}

TEST(Runs, AFaultInOneIsReportedWithItsTimeAndStopsTheRest) {
  std::vector<float> sound = tone(440, 48000, 100);
  sound[48000 * 47] = NAN;
  const std::string bytes =
      Wav{.codec = 3, .sample_rate = 48000, .bits = 32, .data = bytes_of(sound)}.bytes();
  EXPECT_THAT(error_of(ErrorCode::kBadAudio, [&] { hear_helped(bytes, 4); }),
              HasSubstr("at 47.00 s is NaN"));
}

}  // namespace
}  // namespace harken
