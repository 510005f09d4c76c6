// The real whisper-tiny on people's speech.
#include "models/whisper/prompt.h"
#include "text/hotwords.h"
#include "text/words.h"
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

TEST_P(RealWhisper, GivesWordsTheOfficialTimes) {
  const Transcript heard =
      hear(*engine(to_utf8(tiny), false), recording("speech/jfk.wav"), {.word_times = true});
  ASSERT_FALSE(heard.segments.empty());
  const std::vector<Word>& words = heard.segments[0].words;
  EXPECT_EQ(join_words(words), heard.segments[0].text);
  ASSERT_GT(words.size(), 6);
  // The official times of "so my fellow Americans". It starts "And" and "ask" in the pauses.
  const double starts[] = {0.74, 1.06, 1.34, 1.68};
  for (int i = 0; i < 4; ++i)
    EXPECT_NEAR(words[i + 1].start_seconds, starts[i], exact() ? 0.021 : 0.1) << words[i + 1].text;
  EXPECT_NEAR(words[0].start_seconds, 0.3, 0.1);
  EXPECT_NEAR(words[5].start_seconds, 3.3, 0.1);
  EXPECT_GT(words[3].probability, 0.8);
}

TEST_P(RealWhisperFast, TimesWordsInClipsOfAnyLength) {
  const Samples jfk = recording("speech/jfk.wav");
  const auto loaded = engine(to_utf8(tiny), false);
  for (const int samples : {160, 1700, 12800, 480000}) {
    Samples sound = joined({Samples(jfk.begin() + 24000, jfk.end()), jfk, jfk});
    sound.resize(samples);
    double reached = 0;
    for (const Segment& segment : hear(*loaded, sound, {.word_times = true}).segments) {
      EXPECT_EQ(join_words(segment.words), segment.text);
      for (const Word& word : segment.words) {
        EXPECT_LE(reached, word.start_seconds);
        EXPECT_LE(word.start_seconds, reached = word.end_seconds);
      }
    }
    EXPECT_LE(reached, samples / 16000.0);
    EXPECT_GE(reached, samples / 16000.0 - 1);
  }
}

TEST_P(RealWhisperFast, EncodesTextAsTheOfficialTokenizerDoes) {
  const WhisperDescription model = read_whisper_description(tiny);
  EXPECT_THAT(Prompter(model).encode(" Harken's 語音 2027"),
              testing::ElementsAre(389, 38962, 311, 220, 31348, 18034, 945, 10076));
}

TEST_P(RealWhisperFast, FollowsAPromptAndTranslates) {
  const auto loaded = engine(to_utf8(tiny), false);
  EXPECT_THAT(hear(*loaded, clips_in("en", 2), {.prompt = "She was born at Helstone."}).text,
              HasSubstr("Helstone"));
  EXPECT_THAT(hear(*loaded, clips_in("de", 1), {.language = "de", .translate = true}).text,
              HasSubstr("the "));
}

TEST_P(RealWhisperFast, HearsAHotwordOnlyWhereItWasSpoken) {
  const auto loaded = engine(to_utf8(tiny), false);
  const auto hotwords = std::make_shared<const Hotwords>("Helston:2, Milton", "the list");
  const Samples spoken = clips_in("en", 2);
  const Samples jfk = recording("speech/jfk.wav");
  EXPECT_THAT(hear(*loaded, spoken).text, testing::Not(HasSubstr("Helston")));
  for (const int beams : {1, 5}) {
    EXPECT_THAT(hear(*loaded, spoken, {.beams = beams, .hotwords = hotwords}).text,
                HasSubstr("Helston"));
    EXPECT_EQ(hear(*loaded, jfk, {.beams = beams, .hotwords = hotwords}).text,
              hear(*loaded, jfk, {.beams = beams}).text);
  }
}

TEST_P(RealWhisperFast, KeepsWhatASpeakerRepeats) {
  const Samples jfk = recording("speech/jfk.wav");
  const Samples phrase = joined({Samples(jfk.begin() + 84800, jfk.begin() + 123200), silence(0.4)});
  Samples sound;
  for (int i = 0; i < 8; ++i) sound = joined({sound, phrase});
  const std::string text = hear(*engine(to_utf8(tiny), false), sound).text;
  int repeats = 0;
  for (size_t at = 0; (at = text.find("country", at + 1)) != std::string::npos;) ++repeats;
  EXPECT_NEAR(repeats, 8, 1) << text;
}

TEST_P(RealWhisperFast, PunctuatesChinese) {
  const std::string text =
      hear(*engine(to_utf8(tiny), false), clips_in("zh", 2), {.language = "zh"}).text;
  EXPECT_THAT(text, testing::EndsWith("。"));
  EXPECT_EQ(text.find_first_of(",. "), std::string::npos) << text;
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
    EXPECT_THAT(hear(*loaded, recording("toy/clips/en-short.flac")).text, HasSubstr("window"));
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
