// Which track is heard, and what becomes of its channels.
#include <random>

#include "audio/listening.h"

namespace harken {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::string stereo_wav(const std::vector<float>& left, const std::vector<float>& right) {
  std::vector<float> samples;
  for (size_t i = 0; i < left.size(); ++i) samples.insert(samples.end(), {left[i], right[i]});
  return Wav{.codec = 3, .channels = 2, .bits = 32, .data = bytes_of(samples)}.bytes();
}

Heard hear_track(const std::string& bytes, int track) {
  return hear_source([&](const Observer& observer) {
    return open_audio_bytes(std::as_bytes(std::span(bytes)), "film", observer, track);
  });
}

TEST(Tracks, OneOfSeveralIsNamedAndCanBeChosen) {
  const std::string bytes = recording("second_track.mka");
  const Heard usual = hear_track(bytes, 0);
  EXPECT_THAT(usual.remarks,
              ElementsAre(HasSubstr("2 sound tracks (1: flac, 2: flac); using track 2")));
  EXPECT_TRUE(hear_track(bytes, 2).samples == usual.samples);
  EXPECT_NEAR(amplitude(usual.samples, 440, 0.5), 0.5, 0.01);
  EXPECT_EQ(amplitude(hear_track(bytes, 1).samples, 440, 0.5), 0);
  EXPECT_THAT(error_of(ErrorCode::kBadAudio, [&] { hear_track(bytes, 3); }),
              AllOf(HasSubstr("no sound track 3"), HasSubstr("1: flac, 2: flac")));
  EXPECT_THAT(hear_track(recording("video.mp4"), 1).remarks, ElementsAre());
}

TEST(Channels, SplitIntoSidesThatAreReadAtTheirOwnPace) {
  const std::vector<float> left = tone(440, kSampleRate, 9);
  const std::vector<float> right = tone(1000, kSampleRate, 9);
  const std::string bytes = stereo_wav(left, right);
  const Observer observer;
  for (const ByteSource& source : {bytes_of_memory(std::as_bytes(std::span(bytes)), "call"),
                                   bytes_of_pipe(pipe_of(bytes), "call")}) {
    const AudioSides sides = open_audio(source, {.split_channels = true}, observer);
    ASSERT_EQ(sides.size(), 2);
    EXPECT_TRUE(read_all(*sides[1]) == right);
    EXPECT_TRUE(read_all(*sides[0]) == left);
  }
}

TEST(Channels, InOppositePhaseDoNotCancel) {
  std::mt19937 random(1);
  std::normal_distribution<float> hiss(0, 0.03F);
  std::vector<float> left = tone(440, kSampleRate, 30);
  std::vector<float> right = left;
  for (size_t i = 0; i < left.size(); ++i) {
    // The cable is mended after 25 s.
    right[i] = (i < 25 * kSampleRate ? -0.9F : 0.9F) * right[i] + hiss(random);
  }
  const Heard heard = hear_bytes(stereo_wav(left, right));
  for (const double start : {0.0, 3.0, 7.7, 16.3, 24.5, 26.5, 29.5}) {
    EXPECT_NEAR(amplitude(heard.samples, 440, start), 0.475, 0.02) << start;
  }
}

TEST(Channels, ThatMerelyDifferAreAveraged) {
  const std::vector<float> left = tone(440, kSampleRate, 3);
  const std::vector<float> right = tone(700, kSampleRate, 3);
  const Heard heard = hear_bytes(stereo_wav(left, right));
  for (size_t i = 0; i < left.size(); ++i) ASSERT_EQ(heard.samples[i], (left[i] + right[i]) / 2);
}

}  // namespace
}  // namespace harken
