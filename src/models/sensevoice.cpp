#include "models/sensevoice.h"

#include <algorithm>

#include "audio/power.h"
#include "models/front_end.h"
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

class SenseVoiceRunner final : public OnePassRunner {
 public:
  SenseVoiceRunner(const SenseVoice& model, const RunnerOptions& options)
      : OnePassRunner(model.ops, options, cost(model)),
        model_(model),
        workspace_(model.ops, options.tap),
        head_(model.ops, model) {}

 private:
  struct Layout {
    int clips;
    int longest;
    Span* spans;       // `clips` each of samples, frames, feature rows and all rows
    int32_t* indices;  // for each row its query, then for each its position
    float* samples;
    Matrix mels;
    Matrix input;
    Matrix x;
    SanmScratch scratch;
    TopTokens* top;
  };

  static CostPerSample cost(const SenseVoice& model) {
    const double width = model.shape.width;
    const double layer = width * (4 * width + 2 * model.shape.hidden);
    const double weights = layer * model.layers.size() + width * model.vocabulary.size();
    const double floats =
        kSamplesPerRow + kFramesPerRow * kFunAsrMels + kInputWidth + width + model.shape.hidden;
    return {2 * weights / kSamplesPerRow, sizeof(float) * floats / kSamplesPerRow};
  }

  void run(std::span<Task* const> tasks) override {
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

    std::vector<Span> spans;
    for (const Packing* packing : {&samples, &frames, &features, &rows}) {
      packing->append_to(spans, clips);
    }
    std::vector<int32_t> indices(2 * row_total, -1);
    for (size_t i = 0; i < tasks.size(); ++i) {
      const Span span = rows.spans[i];
      std::ranges::copy(queries(tasks[i]->request), &indices[span.start]);
      for (int t = 0; t < span.length; ++t) indices[row_total + span.start + t] = t;
      workspace_.upload(layout.samples + samples.spans[i].start, tasks[i]->samples);
    }
    workspace_.upload(layout.spans, spans);
    workspace_.upload(layout.indices, indices);
    const SenseVoiceHead::Plan plan = head_.plan(tasks, workspace_.tapped());
    workspace_.replay({clips, row_total, longest, plan.language, plan.count},
                      [&] { forward(layout, plan); });
    head_.score_other_languages(layout.top, layout.x, plan, tasks, rows.spans);

    const std::vector<TopTokens> top = workspace_.download(layout.top, rows.total);
    for (size_t i = 0; i < tasks.size(); ++i) {
      head_.conclude(*tasks[i], std::span(top).subspan(rows.spans[i].start, rows.spans[i].length));
    }
  }

  // A clip's query rows stand for more samples and frames than its edges add, so the rows alone
  // bound every size.
  Layout lay_out(int clips, int rows, int longest) {
    return {.clips = clips,
            .longest = longest,
            .spans = workspace_.array<Span>(4 * clips),
            .indices = workspace_.array<int32_t>(2 * rows),
            .samples = workspace_.array<float>(static_cast<size_t>(rows) * kSamplesPerRow),
            .mels = workspace_.matrix(rows * kFramesPerRow, kFunAsrMels),
            .input = workspace_.matrix(rows, kInputWidth),
            .x = workspace_.matrix(rows, model_.shape.width),
            .scratch = plan_sanm(workspace_, rows, model_.shape),
            .top = workspace_.array<TopTokens>(rows)};
  }

  void forward(const Layout& at, SenseVoiceHead::Plan plan) {
    Ops& ops = model_.ops;
    const Batch frames = {at.spans + at.clips, at.clips, at.longest * kFramesPerRow};
    const Batch features = {at.spans + 2 * at.clips, at.clips, at.longest};
    const Batch rows = {at.spans + 3 * at.clips, at.clips, at.longest};

    ops.log_mel(at.mels, frames, at.samples, at.spans, *model_.filter_bank);
    ops.stack_frames(at.input, features, at.mels, frames.spans, model_.stacking);
    ops.gather_rows(at.input, model_.query_table, at.indices, false);
    workspace_.tap("input", at.input);
    ops.gather_rows(at.input, model_.positions, at.indices + at.input.rows, true);

    for (int i = 0; i < model_.layers.size(); ++i) {
      run_sanm_layer(ops, at.x, i == 0 ? at.input : at.x, model_.layers[i], model_.shape.heads,
                     rows, at.scratch);
      if (i == 0) workspace_.tap("layer0", at.x);
      if (i + 1 == model_.first_stack) ops.norm(at.x, at.x, model_.middle_norm);
    }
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
};

std::unique_ptr<Runner> SenseVoice::make_runner(const RunnerOptions& options) const {
  return std::make_unique<SenseVoiceRunner>(*this, options);
}

}  // namespace

std::unique_ptr<Recognizer> load_sensevoice(Ops& ops, const SenseVoiceSource& source) {
  return std::make_unique<SenseVoice>(ops, source);
}

}  // namespace harken
