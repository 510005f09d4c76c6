// The small trained SenseVoice, against what the official code gave with it. It knows only
// synthetic speech, so this says nothing about accuracy on people's.
#include <cstring>

#include "models/loading.h"
#include "stage_recorder.h"
#include "trained/trained.h"

namespace harken {
namespace {

// "<|en|><|NEUTRAL|>text" without its tags.
std::string untagged(const std::string& text) { return text.substr(text.rfind("|>") + 2); }

class TestSenseVoice : public Trained {
 protected:
  void SetUp() override {
    Trained::SetUp();
    if (!IsSkipped()) require("HARKEN_TEST_SMALL_SENSEVOICE", model);
  }

  template <class T>
  std::vector<T> golden(const std::string& name) const {
    const std::string bytes = read_file(data / "toy/golden" / (name + ".npy"));
    const size_t start = bytes.find('\n') + 1;
    std::vector<T> values((bytes.size() - start) / sizeof(T));
    std::memcpy(values.data(), &bytes[start], bytes.size() - start);
    return values;
  }

  Path model;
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
    const auto ids = golden<int32_t>(clip + ".sensevoice.top5-ids");
    const auto scores = golden<float>(clip + ".sensevoice.top5-logprobs");
    std::vector<TopTokens> top(ids.size() / 5);
    std::memcpy(top.data(), stages.at("top_tokens").values.data(), top.size() * sizeof(TopTokens));
    for (size_t row = 0; row < top.size(); ++row) {
      EXPECT_EQ(top[row].ids[0], ids[5 * row]) << row;
      EXPECT_NEAR(top[row].logits[0] - top[row].log_sum_exp, scores[5 * row], exact() ? 1e-3 : 0.1)
          << row;
    }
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

HARKEN_ON_EACH_DEVICE(TestSenseVoice);

}  // namespace
}  // namespace harken
