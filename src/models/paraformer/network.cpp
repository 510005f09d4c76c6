#include "models/paraformer/network.h"

#include <algorithm>
#include <cmath>

#include "models/lanes_runner.h"
#include "models/paraformer/cif.h"
#include "models/paraformer/text.h"

namespace harken {
namespace {

constexpr Epilogue kRelu = {.activation = Activation::kRelu};

struct Paraformer final : Recognizer, ParaformerWeights {
  Paraformer(Ops& ops, const ParaformerSource& source) : ParaformerWeights(ops, source), ops(ops) {
    can.has_vocabulary = !pieces.front().empty();
  }

  const Abilities& abilities() const override { return can; }
  std::unique_ptr<Runner> make_runner(const RunnerOptions& options) const override;

  Ops& ops;
  Abilities can = {.languages = {"zh", "en"},
                   .longest_piece = kLongestSanmPiece,
                   .can_skip_normalization = true,  // it has none
                   .can_list_tokens = true,
                   .can_read_features = true,
                   .misjudges_short_pieces = false};
};

// The count of tokens depends on the sound, so a pass is two replays with the host between them.
class ParaformerPass final : public Pass {
 public:
  ParaformerPass(const Paraformer& model, std::shared_ptr<TokenHead> head, const Tap& tap)
      : model_(model),
        ops_(model.ops),
        for_rows_(ops_, tap),
        for_tokens_(ops_, tap),
        encoder_(ops_, for_rows_, model.encoder),
        head_(std::move(head)) {}

  void start(std::span<Task* const> tasks) override {
    tasks_ = tasks;
    encoder_.pack(tasks);
    rows_ = for_rows_.plan([&] { return lay_out_rows(); });
    encoder_.upload(tasks);
    const Batch batch = encoder_.batch();
    for_rows_.replay({batch.count, encoder_.x().rows, batch.longest}, [&] { encode(); });
  }

  void resume() override {
    alphas_ = download_alphas();
    TokenMixes mixes;
    tokens_ = {};
    for (size_t i = 0; i < tasks_.size(); ++i) {
      tokens_.add(mixes.add(alphas_[i], encoder_.packing().spans[i].start));
    }
    if (tokens_.total > 0) top_ = start_decoder(tokens_, mixes);
  }

  void finish() override {
    if (tokens_.total == 0) return;
    const std::vector<TopTokens> top = for_tokens_.download(top_, tokens_.total);
    for (size_t i = 0; i < tasks_.size(); ++i) {
      const Span span = tokens_.spans[i];
      read_paraformer_rows(*tasks_[i], std::span(top).subspan(span.start, span.length), alphas_[i],
                           model_.pieces, *head_);
    }
  }

 private:
  struct Rows {
    Matrix encoded, stacked, convolved, alpha_logits, keys_and_values;
  };
  struct Tokens {
    // One upload: these three lie end to end.
    Span* spans;
    RowMix* mixes;
    float* weights;
    Matrix x, hidden, y, query, context;
    TopTokens* top;
  };

  Rows lay_out_rows() {
    encoder_.lay_out();
    const int rows = encoder_.x().rows;
    const int width = encoder_.x().columns;
    return {.encoded = for_rows_.matrix(rows, width),
            .stacked = for_rows_.matrix(rows, kPredictorTaps * width),
            .convolved = for_rows_.matrix(rows, width),
            .alpha_logits = for_rows_.matrix(rows, 1),
            .keys_and_values = for_rows_.operand(rows, 2 * width)};
  }

  // A row can be shared by two tokens, so there are at most as many weights as rows and tokens.
  Tokens lay_out_tokens(int clips, int count) {
    const SanmShape& shape = model_.decoder_shape;
    auto* words = for_tokens_.array<int32_t>(2 * clips + 3 * count + encoder_.x().rows + count);
    return {.spans = reinterpret_cast<Span*>(words),
            .mixes = reinterpret_cast<RowMix*>(words + 2 * clips),
            .weights = reinterpret_cast<float*>(words + 2 * clips + 3 * count),
            .x = for_tokens_.matrix(count, shape.width),
            .hidden = for_tokens_.matrix(count, shape.hidden),
            .y = for_tokens_.matrix(count, shape.width),
            .query = for_tokens_.operand(count, shape.width),
            .context = for_tokens_.operand(count, shape.width),
            .top = for_tokens_.array<TopTokens>(count)};
  }

  void encode() {
    const Batch batch = encoder_.batch();
    encoder_.run_first_stack();
    ops_.norm(rows_.encoded, encoder_.x(), model_.encoder_norm);
    for_rows_.tap("encoder", rows_.encoded);
    ops_.stack_frames(rows_.stacked, batch, rows_.encoded, batch.spans,
                      {.width = kPredictorTaps, .left = kPredictorTaps / 2});
    ops_.linear(rows_.convolved, rows_.stacked, *model_.convolution.linear, kRelu);
    ops_.linear(rows_.alpha_logits, rows_.convolved, *model_.weigh.linear, {});
    for_rows_.tap("alpha_logits", rows_.alpha_logits);
  }

  // Each clip's weights, with its tail. One that is not finite gets an error, and only the tail.
  std::vector<std::vector<float>> download_alphas() {
    const Packing& rows = encoder_.packing();
    const std::vector<float> logits =
        for_rows_.download(rows_.alpha_logits.row<float>(0), rows.total);
    std::vector<std::vector<float>> alphas(tasks_.size());
    for (size_t i = 0; i < tasks_.size(); ++i) {
      const auto own = std::span(logits).subspan(rows.spans[i].start, rows.spans[i].length);
      if (std::ranges::all_of(own, [](float logit) { return std::isfinite(logit); })) {
        for (const float logit : own) alphas[i].push_back(1 / (1 + std::exp(-logit)));
      } else {
        tasks_[i]->error = non_finite_error();
      }
      alphas[i].push_back(tasks_[i]->error ? 0 : model_.tail_weight);
    }
    return alphas;
  }

  const TopTokens* start_decoder(const Packing& tokens, TokenMixes& mixes) {
    const int clips = encoder_.batch().count;
    const int count = for_tokens_.bucket(tokens.total, 16);
    const int longest = std::min(for_tokens_.bucket(tokens.longest, clips == 1 ? 16 : 64), count);
    const Tokens at = for_tokens_.plan([&] { return lay_out_tokens(clips, count); });

    std::vector<Span> spans;
    tokens.append_to(spans, clips);
    mixes.mixes.resize(count);
    for_tokens_.upload_joined(at.spans, spans, mixes.mixes, mixes.weights);

    const TokenHead::Plan plan = head_->plan(tasks_, for_tokens_);
    for_tokens_.replay({clips, encoder_.x().rows, count, longest, plan.language, plan.count}, [&] {
      decode(at, {at.spans, clips, longest});
      head_->score(at.top, at.y, plan, for_tokens_);
    });
    head_->score_other_languages(at.top, at.y, plan, tasks_, tokens.spans);
    return at.top;
  }

  // Leaves the head's input in y.
  void decode(const Tokens& at, const Batch& tokens) {
    const auto apply = [&](Matrix out, Matrix in, const Dense& dense, Epilogue epilogue = {}) {
      ops_.norm_linear(out, in, dense.norm, *dense.linear, epilogue);
    };
    const auto feed_forward = [&](const ParaformerFeedForward<Dense>& pair) {
      apply(at.hidden, at.x, pair.up, kRelu);
      apply(at.y, at.hidden, pair.down);
    };
    const auto [keys, values] = split_columns<2>(rows_.keys_and_values);

    ops_.mix_rows(at.x, rows_.encoded, at.mixes, at.weights);
    for_tokens_.tap("embeddings", at.x);
    for (const Paraformer::Layer& layer : model_.layers) {
      feed_forward(layer.feed_forward);
      ops_.norm(at.y, at.y, layer.memory_norm);
      ops_.fsmn(at.x, at.y, layer.memory, tokens, true);
      apply(at.query, at.x, layer.attention.query);
      apply(rows_.keys_and_values, encoder_.x(), layer.attention.keys_and_values);
      ops_.cross_attention(at.context, at.query, keys, values, model_.decoder_shape.heads, tokens,
                           encoder_.batch().spans);
      ops_.linear(at.x, at.context, *layer.attention.out.linear, {.accumulate = true});
    }
    for_tokens_.tap("decoder", at.x);
    feed_forward(model_.last);
    ops_.norm(at.y, at.y, model_.head.norm);
  }

  const Paraformer& model_;
  Ops& ops_;
  Workspace for_rows_;
  Workspace for_tokens_;
  EncoderBatch encoder_;
  std::shared_ptr<TokenHead> head_;
  std::span<Task* const> tasks_;
  Rows rows_;
  std::vector<std::vector<float>> alphas_;
  Packing tokens_;
  const TopTokens* top_ = nullptr;
};

std::unique_ptr<Runner> Paraformer::make_runner(const RunnerOptions& options) const {
  constexpr double kTokensPerRow = 0.3;  // of quick speech
  const double width = decoder_shape.width;
  const double hidden = decoder_shape.hidden;
  const auto depth = static_cast<double>(layers.size());
  const double per_token =
      width * (depth * 2 * (hidden + width) + static_cast<double>(pieces.size()));
  const double per_row = encoder.weight_count() + width * width * (2 * depth + kPredictorTaps);
  const RowCost cost = {per_row + kTokensPerRow * per_token,
                        encoder.scratch_floats() + (kPredictorTaps + 4) * width +
                            kTokensPerRow * (4 * width + hidden)};
  const auto scorer = std::make_shared<TokenHead>(ops, *head.linear, pieces, can.languages);
  return std::make_unique<LanesRunner>(ops, options, cost, [&] {
    return std::make_unique<ParaformerPass>(*this, scorer, options.tap);
  });
}

}  // namespace

std::unique_ptr<Recognizer> load_paraformer(Ops& ops, const ParaformerSource& source) {
  return std::make_unique<Paraformer>(ops, source);
}

}  // namespace harken
