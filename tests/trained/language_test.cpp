// What the pipeline does about languages and scripts, with the small trained SenseVoice.
#include "trained/trained.h"

namespace harken {
namespace {

using testing::ElementsAre;

class Languages : public Trained {
 protected:
  void SetUp() override {
    Trained::SetUp();
    if (!IsSkipped()) require("HARKEN_TEST_SMALL_SENSEVOICE", model_);
  }

  Engine& loaded() {
    if (!engine_) engine_ = engine(to_utf8(model_), true);
    return *engine_;
  }

  // Of these clips, with pauses between them.
  std::vector<std::string> languages(std::initializer_list<const char*> clips, double pause = 2) {
    Samples sound;
    for (const char* clip : clips) {
      sound = joined({sound, recording(concat("toy/clips/", clip, ".flac")), silence(pause)});
    }

    std::vector<std::string> found;
    for (const Segment& segment : hear(loaded(), sound).segments) found.push_back(segment.language);
    return found;
  }

 private:
  Path model_;
  std::unique_ptr<Engine> engine_;
};

TEST_P(Languages, AShortSegmentTakesTheLanguageOfTheSpeechAroundIt) {
  EXPECT_THAT(languages({"en-hello"}), ElementsAre("en"));
  EXPECT_THAT(languages({"zh-short", "en-hello", "zh-short"}), ElementsAre("zh", "zh", "zh"));
  EXPECT_THAT(languages({"en-hello", "en-hello", "zh-short"}), ElementsAre("zh", "zh", "zh"));
  EXPECT_THAT(languages({"zh-short", "en-hello"}), ElementsAre("zh", "zh"));
  // Where the language changes it may belong to either, and distant speech says nothing.
  EXPECT_THAT(languages({"zh-short", "en-hello", "en-fox"}), ElementsAre("zh", "en", "en"));
  EXPECT_THAT(languages({"en-hello", "zh-short"}, 100), ElementsAre("en", "zh"));
}

TEST_P(Languages, ChineseComesOutInTheScriptThatWasOrdered) {
  const Samples sound = recording("toy/clips/zh-short.flac");
  std::string streamed;
  const Order order = {
      .script = Script::kTraditional,
      .on_segment = [&](size_t, const Segment&, const char* text) { streamed += text; }};
  const auto outcomes = transcribe(loaded(), {{"", {SampleStream(sound)}}}, order, {});
  EXPECT_EQ(outcomes.at(0).transcript.text, "今天天氣很好，我們去公園。");
  EXPECT_EQ(streamed, outcomes.at(0).transcript.text);
}

INSTANTIATE_TEST_SUITE_P(, Languages, testing::Values("cpu_fast"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace harken
