// One sound, saved in every ordinary way, comes back the same.
#include "audio/listening.h"

namespace harken {
namespace {

using testing::IsEmpty;

class Format : public testing::TestWithParam<const char*> {};

TEST_P(Format, GivesTheRightTonesAtTheRightTimes) {
  const std::string bytes = recording(GetParam());
  const Heard heard = hear_bytes(bytes);
  EXPECT_THAT(heard.warnings, IsEmpty());
  // Lossy codecs add up to a few frames, in containers that cannot say how many.
  EXPECT_NEAR(heard.seconds(), 3.05, 0.11);
  EXPECT_NEAR(amplitude(heard.samples, 440, 1.2), 0.5, 0.04);
  EXPECT_NEAR(amplitude(heard.samples, 1000, 1.2), 0, 0.01);
  EXPECT_NEAR(amplitude(heard.samples, 440, 1.7), 0, 0.01);
  EXPECT_NEAR(amplitude(heard.samples, 1000, 1.7), 0.5, 0.04);

  const Heard piped = hear_pipe(bytes);
  EXPECT_THAT(piped.warnings, IsEmpty());
  // A pipe hides a length at the file's end, by which the last frame's padding is trimmed.
  ASSERT_NEAR(piped.seconds(), heard.seconds(), 0.03);
  constexpr int kCompared = 29 * kSampleRate / 10;
  EXPECT_TRUE(
      std::equal(heard.samples.begin(), heard.samples.begin() + kCompared, piped.samples.begin()));
}

INSTANTIATE_TEST_SUITE_P(
    Audio, Format,
    testing::Values("u8.wav", "s16.wav", "s24.wav", "s32.wav", "f32.wav", "f64.wav", "mulaw.wav",
                    "alaw.wav", "ima_adpcm.wav", "ms_adpcm.wav", "rf64.wav", "pcm.w64", "pcm.aiff",
                    "pcm.au", "alac.caf", "alac.m4a", "plain.flac", "plain.mp3", "no_length.mp3",
                    "cover_art.mp3", "cover_art.m4a", "plain.mp2", "adts.aac", "index_last.m4a",
                    "index_first.m4a", "fragments.m4a", "vorbis.ogg", "plain.opus",
                    "no_duration.webm", "plain.wma", "plain.ac3", "plain.eac3", "plain.dts",
                    "plain.wv", "video.mp4", "index_first.mp4", "video.webm", "eac3.mkv", "dts.mkv",
                    "video.flv", "aac.ts", "ac3.ts", "latm.ts", "video.mpg", "video.avi",
                    "video.wmv", "longer_video.mkv", "longer_video.mp4", "second_track.mka",
                    "changing_rate.aac", "piped.wav", "piped_rf64.wav", "piped.flac",
                    "piped.matroska"),
    name_test);

TEST(Formats, ClaimTheirLength) {
  for (const char* name : {"s16.wav", "piped.wav", "plain.flac", "plain.mp3", "no_length.mp3",
                           "plain.opus", "video.mp4", "video.webm", "video.flv"}) {
    EXPECT_NEAR(hear_bytes(recording(name)).expected_seconds, 3, 0.15) << name;
  }
  EXPECT_EQ(hear_pipe(recording("piped.wav")).expected_seconds, 0);
}

TEST(Formats, SpeechInTheCentreOfSurroundSoundStaysLoud) {
  const Heard heard = hear_bytes(recording("centre_only.ac3"));
  EXPECT_NEAR(amplitude(heard.samples, 440, 1), 0.5 / std::sqrt(6), 0.005);
}

// Debian's ffmpeg cannot write AMR, but any bits after a frame's first byte make some sound.
TEST(Formats, AmrGivesTwentyMillisecondsAFrameAndKeepsItsPauses) {
  for (const auto& [magic, frame] : {std::pair("#!AMR\n", '\x3C' + std::string(31, 'U')),
                                     std::pair("#!AMR-WB\n", '\x44' + std::string(60, 'U'))}) {
    std::string bytes = magic;
    const char no_data = '\x7C';
    for (int i = 0; i < 25; ++i) bytes += frame + no_data;
    const Heard heard = hear_bytes(bytes);
    EXPECT_THAT(heard.warnings, IsEmpty()) << magic;
    EXPECT_EQ(heard.samples.size(), kSampleRate) << magic;
    EXPECT_GT(std::ranges::max(heard.samples), 0) << magic;
  }
}

TEST(Formats, DtsInAWavFileThatClaimsPcmIsDecoded) {
  const Wav wav{.channels = 2, .sample_rate = 44100, .data = recording("for_wav.dts")};
  EXPECT_NEAR(amplitude(hear_bytes(wav.bytes()).samples, 440, 1), 0.5, 0.04);
}

TEST(Formats, BigEndianWav) {
  using namespace std::string_view_literals;
  const std::string_view header =
      "RIFX\0\0\0\x28WAVEfmt \0\0\0\x10\0\1\0\1\0\0\x3E\x80\0\0\x7D\0\0\2\0\x10"sv;
  EXPECT_THAT(hear_bytes(concat(header, "data\0\0\0\4\x40\0\xE0\0"sv)).samples,
              testing::ElementsAre(0.5, -0.25));
}

TEST(Formats, PaddingAndStrayTagsAreNeitherSoundNorDamage) {
  const Wav odd{.bits = 8, .data = "\xC0\x40\x80", .after = std::string(1, '\0')};
  EXPECT_THAT(hear_pipe(odd.bytes()).samples, testing::ElementsAre(0.5, -0.5, 0));

  const Heard tagged = hear_bytes(recording("plain.flac") + "TAG" + std::string(125, ' '));
  EXPECT_THAT(tagged.warnings, IsEmpty());
  EXPECT_EQ(tagged.seconds(), 3);
}

TEST(Formats, TagsBetweenJoinedMp3FilesAreNeitherSoundNorDamage) {
  const std::string first = recording("plain.mp3");
  const std::string second = recording("long.mp3");
  const std::string frames = second.substr(second.find('\xFF'), 100'000);
  const std::string many_frames = frames + frames + frames;
  const Heard untagged = hear_bytes(first + frames);
  for (const uint32_t size : {20, 300, 3000, 40'000, 200'000}) {
    // A picture's bytes often look like the start of a frame. These are real ones.
    const std::string picture = many_frames.substr(0, size);
    std::string id3("ID3\3\0\0", 6);
    for (const int shift : {21, 14, 7, 0}) id3 += static_cast<char>(size >> shift & 0x7F);
    const auto ape = [&](uint32_t flags) {
      return "APETAGEX" + bytes_of(std::vector<uint32_t>{2000, size + 32, 1, flags, 0, 0});
    };
    const std::string bytes = concat(first, ape(0xA0000000), picture, ape(0x80000000), "TAG",
                                     std::string(125, ' '), id3, picture, frames);
    const Heard heard = hear_bytes(bytes);
    EXPECT_TRUE(heard.samples == untagged.samples) << size;
    EXPECT_EQ(heard.warnings, untagged.warnings) << size;
    EXPECT_TRUE(hear_pipe(bytes).samples == hear_pipe(first + frames).samples) << size;
  }
}

class EveryInteger : public testing::Test {
 protected:
  EveryInteger() {
    std::vector<int16_t> values(65536 + 100);  // not a whole number of FFmpeg's packets
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int16_t>(i);
    wav_.data = bytes_of(values);
    for (const int16_t value : values) expected_.push_back(static_cast<float>(value) / 32768);
  }

  void expect_exact(const Heard& heard) const {
    EXPECT_THAT(heard.warnings, IsEmpty());
    EXPECT_TRUE(heard.samples == expected_) << heard.samples.size() << " samples";
  }

  std::string claiming(uint32_t data_bytes) const {
    return wav_.bytes()
        .replace(4, 4, bytes_of(std::vector{data_bytes + 36}))
        .replace(40, 4, bytes_of(std::vector{data_bytes}));
  }

  Wav wav_;
  std::vector<float> expected_;
};

TEST_F(EveryInteger, PassesThroughWavExactly) { expect_exact(hear_bytes(wav_.bytes())); }

TEST_F(EveryInteger, OtherChunksAreNotSound) {
  wav_.before = riff_chunk("JUNK", std::string(28, 'x'));
  wav_.after = riff_chunk("LIST", "INFO" + riff_chunk("INAM", "a title."));
  expect_exact(hear_bytes(wav_.bytes()));
  expect_exact(hear_pipe(wav_.bytes()));
}

TEST_F(EveryInteger, TagsWithFalseLengthsAreNotRead) {
  const std::string huge = bytes_of(std::vector<uint32_t>{0x7FFFFFF0});
  wav_.after = concat("LIST", huge, "INFOINAM", bytes_of(std::vector<uint32_t>{0x7FFFFF00}), "a.");
  expect_exact(hear_bytes(wav_.bytes()));
  expect_exact(hear_pipe(wav_.bytes()));
}

TEST_F(EveryInteger, APlaceholderLengthIsIgnored) {
  for (const uint32_t length : {0U, 0x7FFFF000U, 0x7FFFFFFFU, 0x80000000U, 0xFFFFFFFFU}) {
    SCOPED_TRACE(length);
    expect_exact(hear_bytes(claiming(length)));
    expect_exact(hear_pipe(claiming(length)));
  }
}

TEST_F(EveryInteger, APipeIsReadPastTooShortALength) { expect_exact(hear_pipe(claiming(2048))); }

TEST(Formats, AValidFileWithNoSamplesIsJustEmpty) {
  for (const std::string& bytes : {Wav().bytes(), recording("no_samples.flac")}) {
    for (const Heard& heard : {hear_bytes(bytes), hear_pipe(bytes)}) {
      EXPECT_THAT(heard.samples, IsEmpty());
      EXPECT_THAT(heard.warnings, IsEmpty());
    }
  }
}

}  // namespace
}  // namespace harken
