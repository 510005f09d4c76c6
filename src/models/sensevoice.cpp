#include "models/sensevoice.h"

#include <algorithm>

#include "models/lanes_runner.h"
#include "models/sensevoice_text.h"

namespace harken {
namespace {

struct SenseVoice final : Recognizer, SenseVoiceWeights {
  SenseVoice(Ops& ops, const SenseVoiceSource& source) : SenseVoiceWeights(ops, source), ops(ops) {
    for (const auto& language : kSenseVoiceLanguages) can.languages.emplace_back(language.code);
    can.has_vocabulary = !vocabulary.pieces().front().empty();
  }

  const Abilities& abilities() const override { return can; }
  std::unique_ptr<Runner> make_runner(const RunnerOptions& options) const override;

  SenseVoiceQueries queries_for(const Request& request) const {
    constexpr int kWithoutNormalization = 15;
    SenseVoiceQueries rows = queries;
    const auto* language =
        std::ranges::find(kSenseVoiceLanguages, request.language, &SenseVoiceLanguage::code);
    if (language != kSenseVoiceLanguages.end()) rows.front() = language->query;
    if (!request.normalize_text) rows.back() = kWithoutNormalization;
    return rows;
  }

  Ops& ops;
  Abilities can = {.longest_piece = kLongestSanmPiece,
                   .can_skip_normalization = true,
                   .can_list_tokens = true,
                   .can_read_features = true};
};

class SenseVoicePass final : public Pass {
 public:
  SenseVoicePass(const SenseVoice& model, std::shared_ptr<TokenHead> head, const Tap& tap)
      : model_(model),
        workspace_(model.ops, tap),
        encoder_(model.ops, workspace_, model.encoder),
        head_(std::move(head)) {}

  void start(std::span<Task* const> tasks) override {
    tasks_ = tasks;
    encoder_.pack(tasks);
    top_ = workspace_.plan([&] {
      encoder_.lay_out();
      return workspace_.array<TopTokens>(encoder_.x().rows);
    });
    std::vector<int> queries;
    for (const Task* task : tasks) {
      std::ranges::copy(model_.queries_for(task->request), std::back_inserter(queries));
    }
    encoder_.upload(tasks, queries);

    const TokenHead::Plan plan = head_->plan(tasks, workspace_);
    const Batch batch = encoder_.batch();
    workspace_.replay({batch.count, encoder_.x().rows, batch.longest, plan.language, plan.count},
                      [&] { forward(plan); });
    head_->score_other_languages(top_, encoder_.x(), plan, tasks, encoder_.packing().spans);
  }

  void finish() override {
    const Packing& rows = encoder_.packing();
    const std::vector<TopTokens> top = workspace_.download(top_, rows.total);
    for (size_t i = 0; i < tasks_.size(); ++i) {
      read_sensevoice_rows(*tasks_[i],
                           std::span(top).subspan(rows.spans[i].start, rows.spans[i].length),
                           model_.vocabulary, *head_);
    }
  }

 private:
  void forward(TokenHead::Plan plan) {
    const Matrix x = encoder_.x();
    encoder_.run_first_stack();
    model_.ops.norm(x, x, model_.middle_norm);
    encoder_.run_layers(model_.encoder.first_stack, model_.encoder.layers.size());
    if (workspace_.tapped()) tap_output(x);
    model_.ops.norm(x, x, model_.head.norm);
    head_->score(top_, x, plan, workspace_);
  }

  void tap_output(Matrix x) {
    const Buffer memory = model_.ops.allocate(sizeof(float) * x.rows * x.columns);
    Matrix encoded = x;
    encoded.data = memory.get();
    model_.ops.norm(encoded, x, model_.final_norm);
    workspace_.tap("encoder", encoded);
  }

  const SenseVoice& model_;
  Workspace workspace_;
  EncoderBatch encoder_;
  std::shared_ptr<TokenHead> head_;
  std::span<Task* const> tasks_;
  TopTokens* top_ = nullptr;
};

std::unique_ptr<Runner> SenseVoice::make_runner(const RunnerOptions& options) const {
  const double weights = encoder.weight_count() + 1.0 * encoder.shape.width * vocabulary.size();
  const auto scorer =
      std::make_shared<TokenHead>(ops, *head.linear, vocabulary.pieces(), can.languages);
  return std::make_unique<LanesRunner>(
      ops, options, RowCost{weights, encoder.scratch_floats()},
      [&] { return std::make_unique<SenseVoicePass>(*this, scorer, options.tap); });
}

}  // namespace

std::unique_ptr<Recognizer> load_sensevoice(Ops& ops, const SenseVoiceSource& source) {
  return std::make_unique<SenseVoice>(ops, source);
}

}  // namespace harken
