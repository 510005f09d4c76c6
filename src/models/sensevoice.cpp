#include "models/sensevoice.h"

#include <algorithm>

#include "audio/power.h"
#include "models/front_end.h"
#include "models/lanes.h"
#include "models/sanm.h"
#include "models/sensevoice_head.h"

namespace harken {
namespace {

constexpr int kFramesPerRow = SenseVoiceSource::kFramesPerRow;
constexpr int kInputWidth = SenseVoiceSource::kInputWidth;
constexpr int kSamplesPerRow = kSenseVoiceRowSamples;
constexpr int64_t kLongestPiece = 30 * kSampleRate;

constexpr int kQueryRows = kSenseVoiceQueryRows;
constexpr int kDetectLanguage = 0;
constexpr int kWithNormalization = 14;
constexpr int kWithoutNormalization = 15;

std::array<int, kQueryRows> queries(const Request& request) {
  const auto* language =
      std::ranges::find(kSenseVoiceLanguages, request.language, &SenseVoiceLanguage::code);
  return {language == kSenseVoiceLanguages.end() ? kDetectLanguage : language->query, 1, 2,
          request.normalize_text ? kWithNormalization : kWithoutNormalization};
}

struct SenseVoice final : Recognizer, SenseVoiceWeights {
  SenseVoice(Ops& ops, const SenseVoiceSource& source) : SenseVoiceWeights(ops, source), ops(ops) {
    for (const auto& language : kSenseVoiceLanguages) can.languages.emplace_back(language.code);
  }

  const Abilities& abilities() const override { return can; }
  std::unique_ptr<Runner> make_runner(const RunnerOptions& options) const override;

  Ops& ops;
  Abilities can = {.longest_piece = kLongestPiece, .can_skip_normalization = true};
};

class SenseVoicePass final : public Pass {
 public:
  SenseVoicePass(const SenseVoice& model, const Tap& tap)
      : model_(model), workspace_(model.ops, tap), head_(model.ops, model) {}

  void start(std::span<Task* const> tasks) override {
    Packing samples, frames, rows, features;
    for (const Task* task : tasks) {
      const auto frame_total = static_cast<int>(frame_count(task->samples.size()));
      samples.add(static_cast<int>(task->samples.size()));
      frames.add(frame_total);
      const Span span = rows.add(kQueryRows + ceil_div(frame_total, kFramesPerRow));
      features.spans.push_back({span.start + kQueryRows, span.length - kQueryRows});
    }
    features.total = rows.total;
    if (rows.longest > model_.positions.rows) {
      fail(ErrorCode::kInvalidArgument, "the piece is too long");
    }

    const int clips = workspace_.bucket(static_cast<int>(tasks.size()), 1);
    const int row_total = workspace_.bucket(rows.total, 16);
    const int longest = std::min(workspace_.bucket(rows.longest, clips == 1 ? 16 : 64), row_total);
    const Layout layout = workspace_.plan([&] { return lay_out(clips, row_total, longest); });

    std::vector<int32_t> indices(2 * row_total, -1);
    for (size_t i = 0; i < tasks.size(); ++i) {
      const Span span = rows.spans[i];
      std::ranges::copy(queries(tasks[i]->request), &indices[span.start]);
      for (int t = 0; t < span.length; ++t) indices[row_total + span.start + t] = t;
    }
    std::vector<Span> spans;
    for (const Packing* packing : {&samples, &frames, &features, &rows}) {
      packing->append_to(spans, clips);
    }
    for (const Span span : spans) indices.insert(indices.end(), {span.start, span.length});
    workspace_.upload(layout.indices, indices);
    for (size_t i = 0; i < tasks.size(); ++i) {
      workspace_.upload(layout.samples + samples.spans[i].start, tasks[i]->samples);
    }
    const SenseVoiceHead::Plan plan = head_.plan(tasks, workspace_.tapped());
    workspace_.replay({clips, row_total, longest, plan.language, plan.count},
                      [&] { forward(layout, plan); });
    head_.score_other_languages(layout.top, layout.x, plan, tasks, rows.spans);
    tasks_ = tasks;
    rows_ = std::move(rows);
    top_ = layout.top;
  }

  void finish() override {
    const std::vector<TopTokens> top = workspace_.download(top_, rows_.total);
    for (size_t i = 0; i < tasks_.size(); ++i) {
      head_.conclude(*tasks_[i],
                     std::span(top).subspan(rows_.spans[i].start, rows_.spans[i].length));
    }
  }

 private:
  struct Layout {
    int clips;
    int longest;
    // One upload: for each row its query, and for each its position; then `clips` Spans each of
    // samples, frames, feature rows and all rows.
    int32_t* indices;
    float* samples;
    Matrix mels;
    Matrix input;
    Matrix x;
    SanmScratch scratch;
    TopTokens* top;
  };

  // A clip's query rows stand for more samples and frames than its edges add, so the rows alone
  // bound every size.
  Layout lay_out(int clips, int rows, int longest) {
    return {.clips = clips,
            .longest = longest,
            .indices = workspace_.array<int32_t>(2 * rows + 8 * clips),
            .samples = workspace_.array<float>(static_cast<size_t>(rows) * kSamplesPerRow),
            .mels = workspace_.matrix(rows * kFramesPerRow, kFunAsrMels),
            .input = workspace_.matrix(rows, kInputWidth),
            .x = workspace_.matrix(rows, model_.shape.width),
            .scratch = plan_sanm(workspace_, rows, model_.shape),
            .top = workspace_.array<TopTokens>(rows)};
  }

  void forward(const Layout& at, SenseVoiceHead::Plan plan) {
    Ops& ops = model_.ops;
    const auto* spans = reinterpret_cast<const Span*>(at.indices + 2 * at.x.rows);
    const Batch frames = {spans + at.clips, at.clips, at.longest * kFramesPerRow};
    const Batch features = {spans + 2 * at.clips, at.clips, at.longest};
    const Batch rows = {spans + 3 * at.clips, at.clips, at.longest};

    ops.log_mel(at.mels, frames, at.samples, spans, *model_.filter_bank);
    ops.stack_frames(at.input, features, at.mels, frames.spans, model_.stacking);
    ops.gather_rows(at.input, model_.query_table, at.indices, false);
    workspace_.tap("input", at.input);
    ops.gather_rows(at.input, model_.positions, at.indices + at.input.rows, true);

    const auto run_layers = [&](size_t first, size_t end) {
      run_sanm_layers(ops, at.x, first == 0 ? at.input : at.x,
                      std::span(model_.layers).subspan(first, end - first), model_.shape.heads,
                      rows, at.scratch);
    };
    const size_t tapped_layers = workspace_.tapped() ? 1 : 0;
    run_layers(0, tapped_layers);
    workspace_.tap("layer0", at.x);
    run_layers(tapped_layers, model_.first_stack);
    ops.norm(at.x, at.x, model_.middle_norm);
    run_layers(model_.first_stack, model_.layers.size());
    if (workspace_.tapped()) tap_output(at);
    ops.norm(at.x, at.x, model_.head.norm);
    head_.score(at.top, at.x, plan);
    constexpr int kWords = sizeof(TopTokens) / sizeof(float);
    workspace_.tap("top_tokens", {at.top, at.x.rows, kWords, kWords});
  }

  void tap_output(const Layout& at) {
    const Buffer memory = model_.ops.allocate(sizeof(float) * at.x.rows * at.x.columns);
    Matrix encoded = at.x;
    encoded.data = memory.get();
    model_.ops.norm(encoded, at.x, model_.final_norm);
    workspace_.tap("encoder", encoded);
  }

  const SenseVoice& model_;
  Workspace workspace_;
  SenseVoiceHead head_;
  std::span<Task* const> tasks_;
  Packing rows_;
  const TopTokens* top_ = nullptr;
};

class SenseVoiceRunner final : public OnePassRunner {
 public:
  SenseVoiceRunner(const SenseVoice& model, const RunnerOptions& options)
      : OnePassRunner(model.ops, options, cost(model)),
        lanes_(model.ops, model.ops.traits().operations_per_second / cost(model).operations,
               [&] { return std::make_unique<SenseVoicePass>(model, options.tap); }) {}

 private:
  static CostPerSample cost(const SenseVoice& model) {
    const double width = model.shape.width;
    const double layer = width * (4 * width + 2 * model.shape.hidden);
    const double weights = layer * model.layers.size() + width * model.vocabulary.size();
    const double floats =
        kSamplesPerRow + kFramesPerRow * kFunAsrMels + kInputWidth + width + model.shape.hidden;
    return {2 * weights / kSamplesPerRow, sizeof(float) * floats / kSamplesPerRow};
  }

  void run(std::span<Task* const> tasks) override { lanes_.run(tasks); }

  Lanes lanes_;
};

std::unique_ptr<Runner> SenseVoice::make_runner(const RunnerOptions& options) const {
  return std::make_unique<SenseVoiceRunner>(*this, options);
}

}  // namespace

std::unique_ptr<Recognizer> load_sensevoice(Ops& ops, const SenseVoiceSource& source) {
  return std::make_unique<SenseVoice>(ops, source);
}

}  // namespace harken
