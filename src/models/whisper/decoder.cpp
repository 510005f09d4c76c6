#include "models/whisper/decoder.h"

#include <algorithm>
#include <numeric>

#include "base/numeric.h"

namespace harken {
namespace {

constexpr Epilogue kAdd = {.accumulate = true};

// The softmax columns that listen() reads: the languages, and on to the no-speech token.
int impression_width(const WhisperConfig& config) {
  return config.no_speech_token() - config.start_token();
}

}  // namespace

struct WhisperDecoder::Layout {
  DecoderRow* rows;
  Matrix x, query;
  Matrix qkv, context, hidden;
  Matrix logits;  // the rest only where the stage needs them
  Matrix impressions;
  Hypothesis* hypotheses;
  Search* searches;
};

WhisperDecoder::Layout WhisperDecoder::plan_decoder(int rows, bool scored) {
  const WhisperConfig& config = model_.config;
  return {.rows = workspace_.array<DecoderRow>(rows),
          .x = workspace_.matrix(rows, config.width),
          .query = workspace_.operand(rows, config.width),
          .qkv = workspace_.operand(rows, 3 * config.width),
          .context = workspace_.operand(rows, config.width),
          .hidden = workspace_.operand(rows, config.decoder.hidden),
          // Rows of a round length can be written with whole vectors.
          .logits = workspace_.matrix(scored ? rows : 0, round_up(config.vocabulary, 128))
                        .slice_columns(0, config.vocabulary)};
}

WhisperDecoder::Layout WhisperDecoder::begin_decoder(Stage stage, std::vector<DecoderRow> rows,
                                                     int beams) {
  const int wanted = static_cast<int>(rows.size()) / beams;
  const int count = workspace_.bucket(wanted, wanted <= 4 ? 1 : beams > 1 ? 4 : 8);
  const Layout at = workspace_.plan([&] {
    Layout layout = plan_decoder(count * beams, stage != kPrompt);
    if (stage == kListen)
      layout.impressions = workspace_.matrix(count, impression_width(model_.config));
    if (stage == kExtend) layout.hypotheses = workspace_.array<Hypothesis>(count);
    if (stage == kSearch) layout.searches = workspace_.array<Search>(count);
    return layout;
  });
  rows.resize(at.x.rows, {.position = DecoderRow::kIdle});
  workspace_.upload(at.rows, rows);
  return at;
}

void WhisperDecoder::run_decoder(const Layout& at, const std::function<void(int)>& after_query) {
  Ops& ops = model_.ops;
  const WhisperWeights& weights = model_.weights;
  const Matrix context = at.context;
  const auto [q, k, v] = split_columns<3>(at.qkv);

  ops.decoder().embed_tokens(at.x, *weights.tokens.linear, weights.decoder_positions, at.rows);
  for (int i = 0; i < weights.decoder.size(); ++i) {
    const WhisperLayer& layer = weights.decoder[i];
    ops.norm_linear(at.qkv, at.x, layer.qkv.norm, *layer.qkv.linear, {});
    ops.decoder().causal_attention(context, q, k, v, at.rows, model_.text_section(i));
    ops.linear(at.x, context, *layer.out.linear, kAdd);
    ops.norm_linear(at.query, at.x, layer.cross_query.norm, *layer.cross_query.linear, {});
    if (after_query) after_query(i);
    ops.decoder().cross_attention(context, at.query, at.rows, model_.sound_section(i));
    ops.linear(at.x, context, *layer.cross_out.linear, kAdd);
    ops.feed_forward(at.x, at.hidden, layer.up.norm, *layer.up.linear, Activation::kGelu,
                     *layer.down.linear);
  }
  if (at.logits.rows > 0) {
    ops.norm_linear(at.logits, at.x, weights.decoder_norm, *weights.head.linear, {});
  }
}

std::vector<FirstImpression> WhisperDecoder::listen(std::span<const WindowSound> windows) {
  const WhisperConfig& config = model_.config;
  std::vector<DecoderRow> rows;
  for (const WindowSound& window : windows) rows.push_back(window.row(config.start_token(), 0));
  const Layout at = begin_decoder(kListen, rows);
  workspace_.replay({kListen, at.x.rows}, [&] {
    run_decoder(at);
    model_.ops.softmax(at.impressions, at.logits, config.start_token() + 1);
  });

  const size_t width = at.impressions.columns;
  const auto values = workspace_.download(at.impressions.row<float>(0), rows.size() * width);
  std::vector<FirstImpression> impressions;
  for (const float* row = values.data(); impressions.size() < rows.size(); row += width) {
    std::vector<float> languages(row, row + config.languages.size());
    const float total = std::reduce(languages.begin(), languages.end());
    for (float& probability : languages) probability /= std::max(total, 1e-30F);
    impressions.push_back({row[width - 1], languages});
  }
  return impressions;
}

void WhisperDecoder::prompt(const std::vector<DecoderRow>& rows) {
  if (rows.empty()) return;
  const Layout at = begin_decoder(kPrompt, rows);
  workspace_.replay({kPrompt, at.x.rows}, [&] { run_decoder(at); });
}

void WhisperDecoder::extend(std::vector<Hypothesis>& hypotheses,
                            const std::vector<DecoderRow>& rows, int steps) {
  const Layout at = begin_decoder(kExtend, rows);
  workspace_.upload(at.hypotheses, hypotheses);
  for (int step = 0; step < steps; ++step) {
    workspace_.replay({kExtend, at.x.rows}, [&] {
      run_decoder(at);
      workspace_.tap("logits", at.logits);
      model_.ops.decoder().choose_tokens(at.hypotheses, at.rows,
                                         at.logits.slice_columns(0, model_.rules.vocabulary),
                                         model_.rules);
      constexpr int kWords = sizeof(DecoderRow) / sizeof(float);
      workspace_.tap("rows", {at.rows, at.x.rows, kWords, kWords});
    });
  }
  hypotheses = workspace_.download(at.hypotheses, hypotheses.size());
}

void WhisperDecoder::extend(std::vector<Search>& searches, const std::vector<DecoderRow>& rows,
                            int beams, int steps) {
  const Layout at = begin_decoder(kSearch, rows, beams);
  workspace_.upload(at.searches, searches);
  for (int step = 0; step < steps; ++step) {
    workspace_.replay({kSearch, at.x.rows, beams}, [&] {
      run_decoder(at);
      model_.ops.decoder().search_tokens(at.searches, at.rows, beams,
                                         at.logits.slice_columns(0, model_.rules.vocabulary),
                                         model_.rules);
    });
  }
  searches = workspace_.download(at.searches, searches.size());
}

std::vector<Affinity> WhisperDecoder::align(std::span<const Script> scripts) {
  Packing packing;
  std::vector<DecoderRow> rows;
  std::vector<int32_t> lengths;
  for (const auto& [window, tokens] : scripts) {
    packing.add(static_cast<int>(tokens.size()));
    for (int i = 0; i < tokens.size(); ++i) rows.push_back(window.row(tokens[i], i));
    const auto length = static_cast<int32_t>(window.samples.size() / WhisperConfig::kSamplesPerRow);
    lengths.resize(rows.size(), std::max(length, 1));
  }
  struct Aligning {
    Layout decoder;
    Span* spans;
    int32_t* lengths;
    Matrix weights, sums;
  };
  const int columns = std::ranges::max(lengths);
  const Aligning at = workspace_.plan([&]() -> Aligning {
    return {plan_decoder(packing.total, false), workspace_.array<Span>(scripts.size()),
            workspace_.array<int32_t>(rows.size()), workspace_.matrix(packing.total, columns),
            workspace_.matrix(packing.total, columns)};
  });
  workspace_.upload(at.decoder.rows, rows);
  workspace_.upload(at.spans, packing.spans);
  workspace_.upload(at.lengths, lengths);

  // Not replayed: hardly two calls have the same sizes.
  DecoderOps& ops = model_.ops.decoder();
  const Batch batch = {at.spans, static_cast<int>(scripts.size()), packing.longest};
  int heads = 0;
  run_decoder(at.decoder, [&](int layer) {
    for (const AttentionHead& head : model_.config.alignment_heads) {
      if (head.layer != layer) continue;
      ops.cross_weights(at.weights, at.decoder.query, at.decoder.rows, model_.sound_section(layer),
                        head.head, at.lengths);
      ops.add_alignment(at.sums, at.weights, batch, at.lengths, heads++ > 0);
    }
  });

  std::vector<Affinity> all;
  for (const Span span : packing.spans) {
    all.push_back({workspace_.download(at.sums.row<float>(span.start),
                                       static_cast<size_t>(span.length) * columns),
                   columns, lengths[span.start], heads});
  }
  return all;
}

}  // namespace harken
