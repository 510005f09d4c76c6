// The real whisper-tiny on people's speech.
#include "trained/trained.h"

namespace harken {
namespace {

using testing::HasSubstr;

class RealWhisper : public Trained {
 protected:
  void SetUp() override {
    Trained::SetUp();
    if (!IsSkipped()) require("HARKEN_TEST_WHISPER_TINY", tiny);
  }

  // The first few of one language's clips, with pauses between them.
  Samples clips_in(const std::string& language, size_t count) const {
    Samples all;
    for (const TableRow& row : read_table(data / "accuracy/manifest.tsv")) {
      if (row.at("language") != language || count == 0) continue;
      --count;
      all = joined({all, recording("accuracy/" + row.at("file")), silence(1)});
    }
    return all;
  }

  Path tiny;
};

// These are about the pipeline's decisions, which the precision has no part in.
class RealWhisperFast : public RealWhisper {};

TEST_P(RealWhisper, GivesTheOfficialTextTimesAndLanguage) {
  const Transcript heard = hear(*engine(to_utf8(tiny), false), recording("speech/jfk.wav"));
  const std::string official =
      "And so my fellow Americans ask not what your country can do for you, ask what you can do "
      "for your country.";
  EXPECT_EQ(exact() ? heard.text : bare(heard.text), exact() ? official : bare(official));
  EXPECT_EQ(heard.language, "en");
  ASSERT_FALSE(heard.segments.empty());
  EXPECT_EQ(heard.segments.front().start_seconds, 0);
  EXPECT_NEAR(heard.segments.back().end_seconds, 10.5, exact() ? 1e-9 : 0.5);
}

TEST_P(RealWhisperFast, InventsNothing) {
  std::vector<Samples> sounds = {silence(5), noise(8, 0.3F), noise(8, 3e-5F), noise(0.01, 0.3F),
                                 joined({silence(1), noise(0.3, 0.3F), silence(2)})};
  for (const char* name : {"jazz", "strings", "city"}) {
    sounds.push_back(recording(concat("accuracy/nonspeech/", name, ".ogg")));
  }
  for (const bool with_vad : {true, false}) {
    const auto loaded = engine(to_utf8(tiny), with_vad);
    for (size_t i = 0; i < sounds.size(); ++i)
      EXPECT_EQ(hear(*loaded, sounds[i]).text, "") << i << " " << with_vad;
  }
}

TEST_P(RealWhisperFast, HearsWhatIsEasyToMiss) {
  const Samples jfk = recording("speech/jfk.wav");
  const Samples word(jfk.begin() + 24000, jfk.begin() + 36800);
  Samples over_music = recording("accuracy/nonspeech/jazz.ogg");
  over_music.resize(jfk.size());
  std::ranges::transform(jfk, over_music, over_music.begin(), std::plus());
  for (const bool with_vad : {true, false}) {
    SCOPED_TRACE(with_vad);
    const auto loaded = engine(to_utf8(tiny), with_vad);
    EXPECT_THAT(hear(*loaded, word).text, HasSubstr("America"));
    for (const Samples& sound : {scaled(jfk, 0.003F), over_music, joined({silence(70), jfk})}) {
      EXPECT_THAT(hear(*loaded, sound).text, HasSubstr("what your country can do for you"));
    }
  }
}

TEST_P(RealWhisperFast, TimesAreOnTheInputsClock) {
  const Samples sentence = recording("speech/librivox-0870.wav");
  const Transcript heard =
      hear(*engine(to_utf8(tiny), true),
           joined({silence(40), sentence, silence(20), recording("speech/jfk.wav")}));
  ASSERT_GE(heard.segments.size(), 2);
  EXPECT_NEAR(heard.segments.front().start_seconds, 40, 0.5);
  EXPECT_NEAR(heard.segments.back().end_seconds, 77.8, 0.7);
}

TEST_P(RealWhisperFast, SeveralWindowsDecideTheLanguage) {
  const Samples english_opening =
      joined({recording("speech/jfk.wav"), recording("speech/librivox-0870.wav"),
              recording("speech/librivox-0920.wav")});
  const auto loaded = engine(to_utf8(tiny), true);
  EXPECT_EQ(hear(*loaded, english_opening).language, "en");
  const Samples german = clips_in("de", 4);
  const Transcript heard = hear(*loaded, joined({english_opening, silence(1), german, german}));
  for (const Segment& segment : heard.segments) EXPECT_EQ(segment.language, "de");
  EXPECT_GT(heard.segments.size(), 3);
}

TEST_P(RealWhisperFast, AutoHearsGermanWithWhisperAndChineseWithSenseVoice) {
  Path sensevoice;
  require("HARKEN_TEST_SMALL_SENSEVOICE", sensevoice);
  if (IsSkipped()) return;
  std::filesystem::create_directories(store / "models/sensevoice");
  std::filesystem::copy(sensevoice, store / "models/sensevoice/sensevoice-small-q8.gguf");
  // Tiny stands in for the larger sizes, too.
  for (const char* name : {"whisper-tiny", on_gpu() ? "whisper-large-v3-turbo" : "whisper-small"}) {
    std::filesystem::copy(tiny, store / "models" / name);
  }
  for (const bool with_vad : {true, false}) {
    const auto automatic = engine("auto", with_vad);
    const Transcript german = hear(*automatic, clips_in("de", 1));
    EXPECT_THAT(german.model, HasSubstr("whisper"));
    EXPECT_EQ(german.language, "de");
    EXPECT_THAT(german.text, HasSubstr("die Insel"));
    EXPECT_EQ(hear(*automatic, recording("speech/sample.wav")).model, "sensevoice");
    EXPECT_EQ(hear(*automatic, recording("toy/clips/en-short.flac")).text,
              "Please open the kitchen window.");
    for (const char* name : {"jazz", "strings", "city"}) {
      EXPECT_EQ(hear(*automatic, recording(concat("accuracy/nonspeech/", name, ".ogg"))).text, "")
          << name;
    }
  }
}

HARKEN_ON_EACH_DEVICE(RealWhisper);
INSTANTIATE_TEST_SUITE_P(, RealWhisperFast, testing::Values("cpu_fast", "cuda_fast"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace harken
