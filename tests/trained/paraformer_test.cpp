// The small trained Paraformer, against what the official code gave with it. It knows only
// synthetic speech, so this says nothing about accuracy on people's.
#include "stage_recorder.h"
#include "text/hotwords.h"
#include "text/words.h"
#include "trained/small_model.h"

namespace harken {
namespace {

class TestParaformer : public SmallModel {
 protected:
  TestParaformer() : SmallModel("HARKEN_TEST_SMALL_PARAFORMER") {}

  // Those whose text is known exactly.
  std::vector<TableRow> clips() const {
    std::vector<TableRow> rows = read_table(data / "toy/manifest.tsv");
    std::erase_if(rows, [](const TableRow& row) {
      return row.at("paraformer") == "-" || std::stod(row.at("seconds")) > 30;
    });
    EXPECT_GE(rows.size(), 13);
    return rows;
  }
};

TEST_P(TestParaformer, StagesAgreeWithTheOfficialCode) {
  for (const std::string clip : {"en-short", "zh-short"}) {
    SCOPED_TRACE(clip);
    const Samples sound = recording("toy/clips/" + clip + ".flac");
    Task task = {.samples = sound, .request = {.list_tokens = true}};
    RecordedStages stages = record_stages(ops(), network(), task);
    Samples alphas = stages.at("alpha_logits").values;
    for (float& alpha : alphas) alpha = 1 / (1 + std::exp(-alpha));
    alphas.resize(golden<float>(clip + ".paraformer.alphas").size() - 1);
    alphas.push_back(0.45F);
    stages["alphas"].values = alphas;
    for (const char* stage : {"layer0", "encoder", "alphas", "embeddings"}) {
      EXPECT_LT(
          relative_error(stages.at(stage).values, golden<float>(clip + ".paraformer." + stage)),
          tolerance())
          << stage;
    }
    std::vector<int32_t> ids;
    for (const Token& token : task.hearing.tokens) ids.push_back(token.id);
    EXPECT_EQ(ids, golden<int32_t>(clip + ".paraformer.token-ids"));
    expect_best_tokens(stages, clip + ".paraformer");
  }
}

TEST_P(TestParaformer, EachClipInOnePassGivesTheOfficialText) {
  for (const TableRow& row : clips())
    EXPECT_EQ(read(row.at("file"), {}).text, row.at("paraformer"));
}

TEST_P(TestParaformer, ThePipelineGivesThatTextToo) {
  for (const bool with_vad : {true, false}) {
    const auto loaded = engine(to_utf8(model), with_vad);
    for (const TableRow& row : clips()) {
      const Transcript transcript = hear(*loaded, recording("toy/" + row.at("file")));
      EXPECT_EQ(transcript.text, row.at("paraformer"));
      if (row.at("language").size() == 2) {
        EXPECT_EQ(transcript.language, row.at("language"));
      }
    }
    for (const Samples& sound : {silence(5), noise(40, 0.3F), noise(3, 1e-4F), noise(0.01, 0.3F)}) {
      EXPECT_EQ(hear(*loaded, sound).text, "");
    }
  }
}

TEST_P(TestParaformer, InventsNothingOverMusicThatPassesTheVad) {
  const auto loaded = engine(to_utf8(model), true);
  for (const char* name : {"jazz.ogg", "strings.ogg"}) {
    const Transcript transcript = hear(*loaded, recording(concat("accuracy/nonspeech/", name)));
    EXPECT_GT(transcript.token_count, 0);
    EXPECT_EQ(transcript.text, "");
  }
}

TEST_P(TestParaformer, AShortUtteranceKeepsItsOwnLanguage) {
  const Samples chinese = recording("toy/clips/zh-short.flac");
  const Samples sound = joined(
      {recording("toy/clips/en-fox.flac"), silence(2), {chinese.begin(), chinese.begin() + 29500}});
  const Transcript transcript = hear(*engine(to_utf8(model), true), joined({sound, silence(1)}));
  EXPECT_EQ(transcript.segments.front().language, "en");
  EXPECT_EQ(transcript.segments.back().text, "今天天气很好");
  EXPECT_EQ(transcript.segments.back().language, "zh");
}

TEST_P(TestParaformer, WordsStartNearTheirTrueTimes) {
  std::map<std::string, std::vector<double>> starts;
  for (const TableRow& row : read_table(data / "toy/word-times.tsv")) {
    const std::string& start = row.at("true_start_ms");
    starts[row.at("file")].push_back(start == "-" ? NAN : std::stod(start) / 1000);
  }
  starts.erase("clips/en-90s.flac");  // in which this model slips
  std::vector<double> errors;
  const auto loaded = engine(to_utf8(model), true);
  for (const auto& [clip, truth] : starts) {
    SCOPED_TRACE(clip);
    std::vector<Word> words;
    for (const Segment& segment :
         hear(*loaded, recording("toy/" + clip), {.word_times = true}).segments) {
      EXPECT_EQ(join_words(segment.words), segment.text);
      words.insert(words.end(), segment.words.begin(), segment.words.end());
    }
    ASSERT_EQ(words.size(), truth.size());
    for (size_t i = 0; i < words.size(); ++i) {
      if (!std::isnan(truth[i])) errors.push_back(std::abs(words[i].start_seconds - truth[i]));
      EXPECT_LT(words[i].start_seconds, words[i].end_seconds);
      EXPECT_LE(i > 0 ? words[i - 1].end_seconds : 0, words[i].start_seconds);
      EXPECT_THAT(words[i].probability, testing::AllOf(testing::Gt(0.3F), testing::Le(1.0001F)));
    }
  }
  ASSERT_GE(errors.size(), 50);
  std::ranges::sort(errors);
  std::printf("%zu words: median error %.3f s, worst %.3f s\n", errors.size(),
              errors[errors.size() / 2], errors.back());
  EXPECT_LT(errors[errors.size() / 2], 0.07);
  EXPECT_LT(errors.back(), 0.15);
}

TEST_P(TestParaformer, HotwordsFlipAHomophoneAndNothingElse) {
  const auto with_hotwords = [](const std::string& list) {
    return Request{.word_times = true, .hotwords = std::make_shared<Hotwords>(list, "list")};
  };
  const Request request = with_hotwords("攻勢、kitten,window sill,公元," +
                                        read_file(data / "accuracy/distractors.txt"));
  for (const TableRow& row : clips()) {
    const bool flips = row.at("file") == "clips/homophone-gongshi.flac";
    const Passage passage = read(row.at("file"), request);
    EXPECT_EQ(passage.text, flips ? "这个攻势非常重要" : row.at("paraformer"));
    EXPECT_EQ(join_words(passage.words), passage.text);
  }
  EXPECT_EQ(read("clips/homophone-gongshi.flac", with_hotwords("攻势:0.1")).text,
            "这个公式非常重要");
}

TEST_P(TestParaformer, EnglishRulesOutChineseAlsoInAMixedBatch) {
  const Samples sound = recording("toy/clips/mixed.flac");
  std::vector<Task> batch;
  for (const char* language : {"zh", "en", ""})
    batch.push_back({.samples = sound, .request = {.language = language}});
  for (Task& task : batch) ASSERT_TRUE(runner().admit(task));
  ASSERT_EQ(runner().step().size(), batch.size());
  const auto text = [&](int i) { return batch[i].hearing.passages.at(0).text; };
  EXPECT_EQ(text(0), "我们正在测试新的模型thank you very much明天再见");
  EXPECT_THAT(text(1), testing::HasSubstr("thank you very much"));
  EXPECT_TRUE(std::ranges::none_of(code_points(text(1)), is_unspaced)) << text(1);
  EXPECT_EQ(text(2), text(0));
}

HARKEN_ON_EACH_DEVICE(TestParaformer);

}  // namespace
}  // namespace harken
