// Recordings that are cut off or damaged, and files that are no recordings.
#include <random>

#include "audio/listening.h"

namespace harken {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::string noise(size_t size) {
  std::mt19937 random(1);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

std::string refusal(std::string_view bytes) {
  std::string message = error_of(ErrorCode::kBadAudio, [&] { hear_bytes(bytes); });
  EXPECT_THAT(message, HasSubstr("\"clip\""));
  error_of(ErrorCode::kBadAudio, [&] { hear_pipe(bytes); });
  return message;
}

class CutOff : public testing::TestWithParam<const char*> {};

TEST_P(CutOff, GivesTheSoundUpToTheCutAndOneWarning) {
  const std::string whole = recording(GetParam());
  const std::vector<float> expected = hear_bytes(whole).samples;
  const std::string cut = whole.substr(0, whole.size() * 3 / 5 + 7);
  for (const Heard& heard : {hear_bytes(cut), hear_pipe(cut)}) {
    EXPECT_THAT(heard.warnings, ElementsAre(HasSubstr("\"clip\" is cut off at ")));
    ASSERT_NEAR(heard.seconds(), 1.5, 0.6);
    constexpr int kLastFrames = kSampleRate / 10;
    EXPECT_TRUE(
        std::equal(heard.samples.begin(), heard.samples.end() - kLastFrames, expected.begin()));
  }
}

INSTANTIATE_TEST_SUITE_P(Audio, CutOff,
                         testing::Values("s16.wav", "s24.wav", "ima_adpcm.wav", "rf64.wav",
                                         "pcm.w64", "pcm.aiff", "pcm.au", "plain.flac", "plain.mp3",
                                         "adts.aac", "index_first.m4a", "fragments.m4a",
                                         "vorbis.ogg", "plain.opus", "plain.wma", "plain.ac3",
                                         "index_first.mp4", "video.webm", "eac3.mkv", "video.flv",
                                         "aac.ts", "video.avi"),
                         name_test);

class Damaged : public testing::TestWithParam<const char*> {};

TEST_P(Damaged, GivesTheSoundOnBothSidesAndOneWarning) {
  std::string bytes = recording(GetParam());
  const size_t length = bytes.size() / 20;
  bytes.replace(bytes.size() / 2, length, noise(length));
  const Heard heard = hear_bytes(bytes);
  // FFmpeg skips to the next header of raw AAC without a word, unless a broken frame precedes it.
  if (!heard.warnings.empty() || std::string_view(GetParam()) != "adts.aac") {
    EXPECT_THAT(heard.warnings, ElementsAre(HasSubstr("\"clip\" is damaged, first at ")));
  }
  EXPECT_NEAR(amplitude(heard.samples, 440, 0.2), 0.5, 0.04);
  EXPECT_NEAR(amplitude(heard.samples, 1000, heard.seconds() - 0.4), 0.5, 0.04);
}

INSTANTIATE_TEST_SUITE_P(Audio, Damaged,
                         testing::Values("plain.flac", "plain.mp3", "adts.aac", "index_last.m4a",
                                         "vorbis.ogg", "plain.opus", "plain.ac3", "ac3.ts"),
                         name_test);

TEST(BadInput, AnEmptyFile) { EXPECT_THAT(refusal(""), HasSubstr("it is empty")); }

TEST(BadInput, AFileThatIsNotAudio) {
  for (const std::string& bytes :
       {std::string("Dear reader,\nthis is a letter.\n"), noise(100000), std::string(5000, '\0')}) {
    EXPECT_THAT(refusal(bytes), AllOf(HasSubstr("not audio"), HasSubstr("convert it")));
  }
}

TEST(BadInput, AVideoWithNoSound) {
  for (const char* name : {"mute.mp4", "mute.flv", "mute.ts"}) {
    EXPECT_THAT(refusal(recording(name)), HasSubstr("no sound track")) << name;
  }
}

TEST(BadInput, AnUnknownCodec) {
  EXPECT_THAT(refusal(Wav{.codec = 0x4321, .data = std::string(1000, '\0')}.bytes()),
              AllOf(HasSubstr("codec"), HasSubstr("Convert it")));
}

TEST(BadInput, ACutThatLeavesNoSound) {
  EXPECT_THAT(refusal(recording("index_last.m4a").substr(0, 10000)), HasSubstr("index"));
  const std::string wav = Wav{.data = std::string(1000, '\0')}.bytes();
  EXPECT_THAT(refusal(wav.substr(0, 38)), HasSubstr("header"));
  EXPECT_THAT(refusal(wav.substr(0, 44)), HasSubstr("cut off"));
}

TEST(BadInput, AbsurdRatesAndChannelCounts) {
  const std::string data(120000, '\0');
  EXPECT_THAT(refusal(Wav{.sample_rate = 1, .data = data}.bytes()), HasSubstr("is 1 Hz"));
  EXPECT_THAT(refusal(Wav{.sample_rate = 1000000000, .data = data}.bytes()),
              HasSubstr("1000 to 768000 Hz"));
  EXPECT_THAT(refusal(Wav{.channels = 30000, .data = data}.bytes()), HasSubstr("1 to 64"));
}

TEST(BadInput, APlaylistCannotOpenOtherFiles) {
  const TemporaryFolder folder;
  write_file(folder / "other.ts", recording("aac.ts"));
  // FFmpeg's concat scripts take only relative paths.
  const Path original = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  refusal("ffconcat version 1.0\nfile other.ts\n");
  refusal("#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nother.ts\n#EXT-X-ENDLIST\n");
  std::filesystem::current_path(original);
}

}  // namespace
}  // namespace harken
