// The small trained SenseVoice, against what the official code gave with it. It knows only
// synthetic speech, so this says nothing about accuracy on people's.
#include <set>

#include "models/loading.h"
#include "stage_recorder.h"
#include "text/hotwords.h"
#include "text/words.h"
#include "trained/small_model.h"

namespace harken {
namespace {

// "<|en|><|NEUTRAL|>text" without its tags.
std::string untagged(const std::string& text) { return text.substr(text.rfind("|>") + 2); }

class TestSenseVoice : public SmallModel {
 protected:
  TestSenseVoice() : SmallModel("HARKEN_TEST_SMALL_SENSEVOICE") {}
};

TEST_P(TestSenseVoice, StagesAgreeWithTheOfficialCode) {
  const auto network = prepare_recognizer(model, {precision()}, {})(ops());
  for (const std::string clip : {"en-short", "zh-short"}) {
    SCOPED_TRACE(clip);
    const Samples sound = recording("toy/clips/" + clip + ".flac");
    Task task = {.samples = sound};
    const RecordedStages stages = record_stages(ops(), *network, task);
    const Samples features = scaled(stages.at("input").values, 1 / std::sqrt(512.0F));
    EXPECT_LT(
        relative_error(std::span(features).subspan(4 * 560), golden<float>(clip + ".features")),
        1e-4);
    for (const char* stage : {"layer0", "encoder"}) {
      EXPECT_LT(
          relative_error(stages.at(stage).values, golden<float>(clip + ".sensevoice." + stage)),
          tolerance())
          << stage;
    }
    expect_best_tokens(stages, clip + ".sensevoice");
  }
}

TEST_P(TestSenseVoice, EachClipInOnePassGivesTheOfficialText) {
  const auto network = prepare_recognizer(model, {precision()}, {})(ops());
  const auto runner = network->make_runner({});
  for (const TableRow& row : read_table(data / "toy/manifest.tsv")) {
    const Samples sound = recording("toy/" + row.at("file"));
    for (const bool itn : {true, false}) {
      Task task = {.samples = sound, .request = {.normalize_text = itn}};
      run_alone(*runner, task);
      const std::string& official = row.at(itn ? "sensevoice_withitn" : "sensevoice_woitn");
      const std::vector<Passage>& heard = task.hearing.passages;
      EXPECT_EQ(heard.empty() ? "" : heard[0].text, untagged(official)) << row.at("file");
      if (heard.empty()) continue;
      EXPECT_THAT(ascii_lowercase(official),
                  testing::StartsWith(concat("<|", task.hearing.language, "|><|", heard[0].emotion,
                                             "|><|", heard[0].event, "|>")));
    }
  }
}

TEST_P(TestSenseVoice, ThePipelineGivesThatTextToo) {
  for (const bool with_vad : {true, false}) {
    const auto loaded = engine(to_utf8(model), with_vad);
    for (const TableRow& row : read_table(data / "toy/manifest.tsv")) {
      const std::string text = hear(*loaded, recording("toy/" + row.at("file"))).text;
      if (std::stod(row.at("seconds")) <= 30) {
        EXPECT_EQ(text, untagged(row.at("sensevoice_withitn"))) << row.at("file");
      } else {
        EXPECT_EQ(bare(text), bare(row.at("text"))) << "no word is lost or doubled at a cut";
      }
    }
  }
}

TEST_P(TestSenseVoice, InventsNothingAndMissesNothing) {
  const Samples hello = recording("toy/clips/en-hello.flac");
  for (const bool with_vad : {true, false}) {
    const auto loaded = engine(to_utf8(model), with_vad);
    for (const Samples& sound : {silence(5), noise(40, 0.3F), noise(3, 1e-4F), noise(0.01, 0.3F)}) {
      EXPECT_EQ(hear(*loaded, sound).text, "");
    }
    EXPECT_EQ(hear(*loaded, scaled(hello, 0.003F)).text, "Hello.");
    EXPECT_EQ(hear(*loaded, joined({silence(70), hello})).text, "Hello.");
  }
}

TEST_P(TestSenseVoice, WordTimesAreWithinARowOfTheOfficialOnes) {
  std::map<std::string, std::vector<TableRow>> clips;
  for (const TableRow& row : read_table(data / "toy/word-times.tsv")) {
    if (row.at("sensevoice_start_ms") != "-") clips[row.at("file")].push_back(row);
  }
  ASSERT_GE(clips.size(), 3);
  for (const auto& [clip, official] : clips) {
    SCOPED_TRACE(clip);
    const Passage passage = read(clip, {.normalize_text = false, .word_times = true});
    EXPECT_EQ(join_words(passage.words), passage.text);
    ASSERT_EQ(passage.words.size(), official.size());
    for (size_t i = 0; i < official.size(); ++i) {
      const Word& word = passage.words[i];
      EXPECT_EQ(word.text, official[i].at("word"));
      EXPECT_NEAR(1000 * word.start_seconds, std::stod(official[i].at("sensevoice_start_ms")), 61);
      EXPECT_NEAR(1000 * word.end_seconds, std::stod(official[i].at("sensevoice_end_ms")), 61);
      EXPECT_THAT(word.probability, testing::AllOf(testing::Gt(0.3F), testing::Le(1.0001F)));
    }
  }
  EXPECT_THAT(read("clips/en-short.flac", {}).words, testing::IsEmpty());
}

Request with_hotwords(const std::string& list) {
  return {.word_times = true, .hotwords = std::make_shared<Hotwords>(list, "list")};
}

TEST_P(TestSenseVoice, HotwordsFlipHomophonesAndNothingElse) {
  const std::map<std::string, std::string> flipped = {
      {"clips/homophone-right.flac", "Please say the write answer again."},
      {"clips/homophone-night.flac", "The knight was cold and long."},
      {"clips/homophone-gongshi.flac", "这个攻势非常重要。"}};
  const Request request = with_hotwords("WRITE,the knight，攻勢、kitten,window sill,公元," +
                                        read_file(data / "accuracy/distractors.txt"));
  for (const TableRow& row : read_table(data / "toy/manifest.tsv")) {
    if (std::stod(row.at("seconds")) > 30) continue;
    const Passage passage = read(row.at("file"), request);
    EXPECT_EQ(passage.text, flipped.contains(row.at("file"))
                                ? flipped.at(row.at("file"))
                                : untagged(row.at("sensevoice_withitn")));
    EXPECT_EQ(join_words(passage.words), passage.text);
  }
  const Word knight = read("clips/homophone-night.flac", with_hotwords("knight")).words.at(1);
  EXPECT_EQ(knight.text, "knight");
  EXPECT_LT(knight.probability, 0.9) << "the bonus is not part of it";
  EXPECT_EQ(read("clips/homophone-gongshi.flac", with_hotwords("攻势:0.1")).text,
            "这个公式非常重要。");
}

TEST_P(TestSenseVoice, ALanguageRulesOutOtherScriptsAlsoInAMixedBatch) {
  const Samples sound = joined({recording("toy/clips/mixed.flac"), recording("toy/clips/ko.flac")});
  const auto writings = [](const Task& task) {
    std::set<Writing> found;
    for (const Passage& passage : task.hearing.passages) {
      for (const char32_t c : code_points(passage.text)) found.insert(writing_of(c));
    }
    return found;
  };
  const std::vector<std::pair<std::string, std::set<Writing>>> cases = {
      {"en", {Writing::kOther}},
      {"zh", {Writing::kOther, Writing::kHan}},
      {"", {Writing::kOther, Writing::kHan, Writing::kHangul}},
      {"ko", {Writing::kOther, Writing::kHangul}}};
  std::vector<Task> batch;
  batch.reserve(cases.size());
  for (const auto& [language, expected] : cases) {
    ASSERT_TRUE(runner().admit(
        batch.emplace_back(Task{.samples = sound, .request = {.language = language}})));
  }
  ASSERT_EQ(runner().step().size(), batch.size());
  for (size_t i = 0; i < cases.size(); ++i) {
    Task alone = {.samples = sound, .request = batch[i].request};
    run_alone(runner(), alone);
    EXPECT_EQ(writings(alone), cases[i].second) << cases[i].first;
    EXPECT_EQ(batch[i].hearing.passages.at(0).text, alone.hearing.passages.at(0).text);
  }
}

HARKEN_ON_EACH_DEVICE(TestSenseVoice);

}  // namespace
}  // namespace harken
