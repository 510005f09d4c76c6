// A fixture for the small trained SenseVoice and Paraformer.
#pragma once

#include <cstring>

#include "models/loading.h"
#include "stage_recorder.h"
#include "trained/trained.h"

namespace harken {

class SmallModel : public Trained {
 protected:
  explicit SmallModel(const char* variable) : variable_(variable) {}

  void SetUp() override {
    Trained::SetUp();
    if (!IsSkipped()) require(variable_, model);
  }

  template <class T>
  std::vector<T> golden(const std::string& name) const {
    const std::string bytes = read_file(data / "toy/golden" / (name + ".npy"));
    const size_t start = bytes.find('\n') + 1;
    std::vector<T> values((bytes.size() - start) / sizeof(T));
    std::memcpy(values.data(), &bytes[start], bytes.size() - start);
    return values;
  }

  // `name` is the clip's and the model's.
  void expect_best_tokens(const RecordedStages& stages, const std::string& name) const {
    const auto ids = golden<int32_t>(name + ".top5-ids");
    const auto scores = golden<float>(name + ".top5-logprobs");
    std::vector<TopTokens> top(ids.size() / 5);
    const std::vector<float>& words = stages.at("top_tokens").values;
    ASSERT_GE(words.size() * sizeof(float), top.size() * sizeof(TopTokens));
    std::memcpy(top.data(), words.data(), top.size() * sizeof(TopTokens));
    for (size_t row = 0; row < top.size(); ++row) {
      EXPECT_EQ(top[row].ids[0], ids[5 * row]) << row;
      EXPECT_NEAR(top[row].logits[0] - top[row].log_sum_exp, scores[5 * row], exact() ? 1e-3 : 0.1)
          << row;
    }
  }

  // In one pass.
  Passage read(const std::string& clip, const Request& request) {
    const Samples sound = recording("toy/" + clip);
    Task task = {.samples = sound, .request = request};
    run_alone(runner(), task);
    return task.hearing.passages.empty() ? Passage() : task.hearing.passages[0];
  }

  const Recognizer& network() {
    if (!network_) network_ = prepare_recognizer(model, {precision()}, {})(ops());
    return *network_;
  }

  Runner& runner() {
    if (!runner_) runner_ = network().make_runner({.step_seconds = 100});
    return *runner_;
  }

  Path model;

 private:
  const char* variable_;
  std::unique_ptr<Recognizer> network_;
  std::unique_ptr<Runner> runner_;
};

}  // namespace harken
