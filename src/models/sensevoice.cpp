#include "models/sensevoice.h"

#include <algorithm>
#include <cmath>

#include "audio/power.h"
#include "models/front_end.h"
#include "models/sanm.h"
#include "text/ctc.h"
#include "text/unicode.h"

namespace harken {
namespace {

constexpr int kStackedFrames = 7;
constexpr int kFramesPerRow = 6;
constexpr int kInputWidth = kStackedFrames * kFunAsrMels;
constexpr int kSamplesPerRow = kFramesPerRow * FilterBankSpec::kHop;
constexpr int64_t kLongestPiece = 30 * kSampleRate;

// Four rows of the query embedding precede the features.
constexpr int kQueryRows = 4;
constexpr int kQueryKinds = 16;
constexpr int kDetectLanguage = 0;
constexpr int kWithNormalization = 14;
constexpr int kWithoutNormalization = 15;

// The pipeline's pieces need 504; the rest lets a longer clip be checked in one pass.
constexpr int kMostRows = 2048;

std::array<int, kQueryRows> queries(const Request& request) {
  const auto* language =
      std::ranges::find(kSenseVoiceLanguages, request.language, &SenseVoiceLanguage::code);
  return {language == kSenseVoiceLanguages.end() ? kDetectLanguage : language->query, 1, 2,
          request.normalize_text ? kWithNormalization : kWithoutNormalization};
}

std::vector<float> times(std::vector<float> values, float factor) {
  for (float& value : values) value *= factor;
  return values;
}

SanmShape read_shape(const Gguf& file) {
  file.integer("sv.input_size", kInputWidth, kInputWidth);
  file.integer("sv.blank_id", 0, 0);
  const Shape& up = file.tensors().get("encoder.encoders0.0.feed_forward.w_1.weight").shape;
  const SanmShape shape = {
      .width = file.integer("sv.output_size", 128, 4096),
      .hidden = up.empty() ? 0 : static_cast<int>(std::min<int64_t>(up[0], 16384)),
      .heads = file.integer("sv.attention_heads", 1, 64),
      .taps = file.integer("sv.kernel_size", 1, 32)};
  if (shape.width % 128 != 0 || shape.hidden % 128 != 0 || shape.hidden == 0 ||
      (shape.width != 64 * shape.heads && shape.width != 128 * shape.heads)) {
    refuse_model(file.path(),
                 "its widths are not multiples of 128, or its heads are not 64 or 128 ",
                 "wide. Use SenseVoiceSmall or a fine-tune of it.");
  }
  return shape;
}

CtcVocabulary read_vocabulary(const Gguf& file) {
  if (!file.contains("sv.vocab")) {
    refuse_model(file.path(), "it is an early export that has no vocabulary. ",
                 "Get the current file with `harken models pull sensevoice`.");
  }
  const std::vector<std::string_view>& pieces = file.texts("sv.vocab");
  const int size = file.integer("sv.vocab_size", TopTokens::kCapacity, 1 << 20);
  if (pieces.size() != size) {
    refuse_model(file.path(), "its vocabulary has ", pieces.size(), " pieces instead of ", size,
                 ". ", kDamagedRemedy);
  }
  return CtcVocabulary(pieces);
}

// Over music, a CTC model writes a few scattered tokens that it is not sure of.
Verdict judge(const CtcText& text, std::span<const TopTokens> rows,
              std::span<const float> samples) {
  constexpr size_t kFewTokens = 7;
  constexpr float kSure = 0.9F;
  constexpr float kUnsure = 0.7F;
  const size_t count = text.token_rows.size();
  float probability = 0;
  for (const int row : text.token_rows) {
    probability +=
        std::exp(rows[row].logits[0] - rows[row].log_sum_exp) / static_cast<float>(count);
  }
  if (probability >= kSure) return Verdict::kSpeech;
  const bool sparse = count * kSampleRate < samples.size() && count < loud_seconds(samples);
  if (sparse && probability < kUnsure) return Verdict::kNoSpeech;
  return sparse || count <= kFewTokens ? Verdict::kLikely : Verdict::kSpeech;
}

struct SenseVoice final : Recognizer {
  SenseVoice(Ops& ops, const Gguf& file, Precision precision)
      : ops(ops), store(ops), shape(read_shape(file)), vocabulary(read_vocabulary(file)) {
    const TensorSet& tensors = file.tensors();
    // The encoder scales its input by √width; the constants that make the input carry that.
    const float input_scale = std::sqrt(static_cast<float>(shape.width));
    const Cmvn cmvn = read_cmvn(tensors, kStackedFrames);
    stacking = {.width = kStackedFrames,
                .step = kFramesPerRow,
                .left = kStackedFrames / 2,
                .repeat_edges = true,
                .shift = store.array<float>(cmvn.shift),
                .scale = store.array<float>(times(cmvn.scale, input_scale))};
    const Tensor& embedding = tensors.get("embed.weight", {kQueryKinds, kInputWidth});
    query_table = store.table(times(embedding.floats(), input_scale), kQueryKinds);
    positions = store.table(sanm_positions(kMostRows, kInputWidth), kMostRows);
    filter_bank = ops.load_filter_bank(funasr_filter_bank());

    const auto add_layer = [&](const std::string& prefix) {
      const int inputs = layers.empty() ? kInputWidth : shape.width;
      layers.push_back(load_sanm_layer(store, tensors, prefix, inputs, shape, precision));
    };
    first_stack = file.integer("sv.num_blocks", 1, 1024);
    const int second_stack = file.integer("sv.tp_blocks", 0, 1024);
    add_layer("encoder.encoders0.0");
    for (int i = 0; i + 1 < first_stack; ++i) add_layer(concat("encoder.encoders.", i));
    for (int i = 0; i < second_stack; ++i) add_layer(concat("encoder.tp_encoders.", i));
    middle_norm = store.norm(tensors, "encoder.after_norm", shape.width);
    final_norm = store.norm(tensors, "encoder.tp_norm", shape.width);
    head = load_gguf_dense(store, tensors, "ctc.ctc_lo", vocabulary.size(), shape.width,
                           "encoder.tp_norm", precision);

    for (const auto& language : kSenseVoiceLanguages) can.languages.emplace_back(language.code);
  }

  const Abilities& abilities() const override { return can; }
  std::unique_ptr<Runner> make_runner(const RunnerOptions& options) const override;

  Ops& ops;
  WeightStore store;
  SanmShape shape;
  CtcVocabulary vocabulary;
  Abilities can = {.longest_piece = kLongestPiece, .can_skip_normalization = true};
  std::unique_ptr<FilterBank> filter_bank;
  Stacking stacking;
  Matrix query_table;
  Matrix positions;
  std::vector<SanmLayer> layers;
  int first_stack = 0;
  Norm middle_norm;
  Norm final_norm;  // for taps alone: the head's own copy is balanced against its weights
  Dense head;
};

class SenseVoiceRunner final : public OnePassRunner {
 public:
  SenseVoiceRunner(const SenseVoice& model, const RunnerOptions& options)
      : OnePassRunner(model.ops, options, cost(model)),
        model_(model),
        workspace_(model.ops, options.tap) {}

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
    if (rows.longest > kMostRows) fail(ErrorCode::kInvalidArgument, "the piece is too long");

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
    workspace_.replay({clips, row_total, longest}, [&] { forward(layout); });

    const std::vector<TopTokens> top = workspace_.download(layout.top, rows.total);
    for (size_t i = 0; i < tasks.size(); ++i) {
      conclude(*tasks[i], std::span(top).subspan(rows.spans[i].start, rows.spans[i].length));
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

  void forward(const Layout& at) {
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
    ops.top_tokens(at.top, at.x, *model_.head.linear, nullptr,
                   workspace_.tapped() ? TopTokens::kCapacity : 1);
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

  void conclude(Task& task, std::span<const TopTokens> rows) const {
    std::vector<int> path;
    for (const TopTokens& row : rows) {
      if (!std::isfinite(row.log_sum_exp)) {
        task.error = non_finite_error();
        return;
      }
      path.push_back(row.ids[0]);
    }
    const CtcVocabulary& vocabulary = model_.vocabulary;
    const CtcText text = vocabulary.read(path);
    const std::string language = vocabulary.tag(path[0]);
    task.hearing.token_count = static_cast<int>(text.token_rows.size());
    if (!has_words(text.text)) return;
    // A sentence outweighs the tag, since dropping it would lose speech without a trace.
    const Verdict verdict = judge(text, rows, task.samples);
    if (verdict < (language == "nospeech" ? Verdict::kSpeech : Verdict::kLikely)) return;

    const auto unless = [](const std::string& tag, const char* unknown) {
      return tag == unknown ? "" : tag;
    };
    task.hearing = {.verdict = verdict,
                    .passages = {{.end = static_cast<int64_t>(task.samples.size()),
                                  .text = text.text,
                                  .emotion = unless(vocabulary.tag(path[1]), "emo_unknown"),
                                  .event = unless(vocabulary.tag(path[2]), "event_unk")}},
                    .token_count = task.hearing.token_count,
                    .language = task.request.language.empty() ? unless(language, "nospeech")
                                                              : task.request.language};
  }

  const SenseVoice& model_;
  Workspace workspace_;
};

std::unique_ptr<Runner> SenseVoice::make_runner(const RunnerOptions& options) const {
  return std::make_unique<SenseVoiceRunner>(*this, options);
}

}  // namespace

std::unique_ptr<Recognizer> load_sensevoice(Ops& ops, const Gguf& file, Precision precision) {
  return std::make_unique<SenseVoice>(ops, file, precision);
}

}  // namespace harken
