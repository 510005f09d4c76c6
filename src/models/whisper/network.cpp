#include "models/whisper/network.h"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "models/front_end.h"

namespace harken {
namespace {

constexpr int kMirrored = FilterBankSpec::kFrame / 2;  // frames are centred on their sample
constexpr Epilogue kGelu = {.activation = Activation::kGelu};
constexpr Epilogue kAdd = {.accumulate = true};

// The softmax columns that listen() reads: the languages, and on to the no-speech token.
int impression_width(const WhisperConfig& config) {
  return config.no_speech_token() - config.start_token();
}

std::vector<uint8_t> token_bans(const WhisperConfig& config) {
  std::vector<uint8_t> bans(config.vocabulary);
  for (const int id : config.suppressed) bans[id] |= TokenRules::kNever;
  for (const int id : config.suppressed_first) bans[id] |= TokenRules::kNotFirst;
  bans[config.start_token()] |= TokenRules::kNever;
  for (int id = config.translate_token; id < config.first_time_token(); ++id) {
    bans[id] |= TokenRules::kNever;
  }
  return bans;
}

}  // namespace

WhisperParameters::WhisperParameters(Ops& ops, const WhisperSource& source, Precision precision,
                                     bool timestamps)
    : ops(ops),
      config(source.description.config),
      store(ops),
      weights(load_whisper_weights(store, source, precision)),
      filter_bank(ops.load_filter_bank(whisper_filter_bank(config.mels))),
      rules{.bans = store.array<uint8_t>(token_bans(config)),
            .vocabulary = config.first_time_token() + WhisperConfig::kTimeTokens,
            .end = config.end_token,
            .first_time = config.first_time_token(),
            .with_times = timestamps ? 1 : 0},
      sound_bytes(ops.decoder().cache_bytes(config.encoder.positions, config.width)),
      text_bytes(ops.decoder().cache_bytes(config.decoder.positions, config.width)) {}

CacheSection WhisperParameters::sound_section(int layer) const {
  return {layer * sound_bytes, config.encoder.positions};
}

CacheSection WhisperParameters::text_section(int layer) const {
  return {layer * text_bytes, config.decoder.positions};
}

struct WhisperNetwork::LayerScratch {
  Matrix qkv, context, hidden;
};

struct WhisperNetwork::EncoderLayout {
  int windows;
  Span* spans;  // `windows` each of samples, frames, distinct rows and rows
  int32_t* positions;
  int32_t* sources;  // which of the distinct rows each row is
  DecoderRow* caches;
  Matrix x;
  float* samples;
  Matrix mels, stacked_mels, convolved, stacked_convolved;
  LayerScratch scratch;
};

struct WhisperNetwork::DecoderLayout {
  DecoderRow* rows;
  Matrix x, query;
  LayerScratch scratch;
  Matrix logits;  // the rest only where the stage needs them
  Matrix impressions;
  Hypothesis* hypotheses;
  Search* searches;
};

double WhisperNetwork::encoder_operations() const {
  const WhisperConfig& config = model_.config;
  const double rows = config.encoder.positions;
  const double width = config.width;
  const double layer = width * (4 * width + 2 * config.encoder.hidden + 4 * rows);
  return 2 * rows * (config.encoder.layers * layer + config.decoder.layers * 2 * width * width);
}

size_t WhisperNetwork::encoder_bytes() const {
  const WhisperConfig& config = model_.config;
  const size_t floats =
      std::max(5 * config.width + config.encoder.hidden,
               6 * config.width + 8 * config.mels + WhisperConfig::kSamplesPerRow);
  return sizeof(float) * floats * config.encoder.positions;
}

WhisperNetwork::LayerScratch WhisperNetwork::plan_layer(int rows, int hidden) {
  const int width = model_.config.width;
  return {workspace_.operand(rows, 3 * width), workspace_.operand(rows, width),
          workspace_.operand(rows, hidden)};
}

WhisperNetwork::EncoderLayout WhisperNetwork::plan_encoder(int windows) {
  const WhisperConfig& config = model_.config;
  const int rows = windows * config.encoder.positions;
  EncoderLayout at = {.windows = windows,
                      .spans = workspace_.array<Span>(4 * windows),
                      .positions = workspace_.array<int32_t>(rows),
                      .sources = workspace_.array<int32_t>(rows),
                      .caches = workspace_.array<DecoderRow>(windows),
                      .x = workspace_.matrix(rows, config.width)};
  const size_t after_x = workspace_.mark();
  at.samples = workspace_.array<float>(windows * (config.window_samples() + 2 * kMirrored));
  at.mels = workspace_.matrix(2 * rows, config.mels);
  at.stacked_mels = workspace_.matrix(2 * rows, 3 * config.mels);
  at.convolved = workspace_.matrix(2 * rows, config.width);
  at.stacked_convolved = workspace_.matrix(rows, 3 * config.width);
  workspace_.rewind(after_x);
  at.scratch = plan_layer(rows, config.encoder.hidden);
  return at;
}

// Until their positions are added, the rows of a window's padding are all alike, but for the last.
// So the convolutions need only two of them, unless the work is recorded for all lengths or
// watched.
int WhisperNetwork::distinct_rows(int samples) const {
  constexpr int kReach = 4;  // of the sound into the padding, through a frame and two convolutions
  const int all = model_.config.encoder.positions;
  if (model_.ops.traits().asynchronous || workspace_.tapped()) return all;
  return std::min(all, samples / WhisperConfig::kSamplesPerRow + kReach + 2);
}

void WhisperNetwork::encode(std::span<const Sound> windows) {
  const WhisperConfig& config = model_.config;
  const auto count = static_cast<int>(windows.size());
  const auto window_size = static_cast<int>(config.window_samples());
  const EncoderLayout at = workspace_.plan([&] { return plan_encoder(count); });

  Packing samples, frames, distinct, rows;
  std::vector<int32_t> sources;
  std::vector<DecoderRow> caches;
  for (const Sound& window : windows) {
    const auto size = static_cast<int>(window.samples.size());
    const auto mirror = [&](int first, int end) {
      std::vector<float> edge;
      for (int i = first; i < end; ++i) {
        const int source = i < window_size ? std::abs(i) : 2 * (window_size - 1) - i;
        edge.push_back(source < size ? window.samples[source] : 0);
      }
      return edge;
    };
    // The window's far edge mirrors only zeros, unless the sound comes close to it.
    const bool reaches_edge = size + kMirrored >= window_size;
    const std::vector<float> tail = mirror(size, reaches_edge ? window_size + kMirrored : size);
    float* to = at.samples + samples.add(kMirrored + size + static_cast<int>(tail.size())).start;
    workspace_.upload(to, mirror(-kMirrored, 0));
    workspace_.upload(to + kMirrored, window.samples);
    workspace_.upload(to + kMirrored + size, tail);
    const Span own = distinct.add(distinct_rows(size));
    for (int row = 0; row + 1 < config.encoder.positions; ++row)
      sources.push_back(own.start + std::min(row, own.length - 2));
    sources.push_back(own.start + own.length - 1);
    frames.add(2 * own.length);
    rows.add(config.encoder.positions);
    caches.push_back(window.row(0, 0));
  }
  std::vector<Span> spans;
  for (const Packing* packing : {&samples, &frames, &distinct, &rows})
    packing->append_to(spans, count);
  std::vector<int32_t> positions(rows.total);
  for (int row = 0; row < rows.total; ++row) positions[row] = row % config.encoder.positions;
  workspace_.upload(at.spans, spans);
  workspace_.upload(at.positions, positions);
  workspace_.upload(at.caches, caches);
  if (distinct.total < rows.total) workspace_.upload(at.sources, sources);
  workspace_.replay({kEncode, count}, [&] {
    run_front(at, distinct.total);
    run_encoder(at);
  });
}

void WhisperNetwork::run_front(const EncoderLayout& at, int distinct) {
  Ops& ops = model_.ops;
  const WhisperConfig& config = model_.config;
  const WhisperWeights& weights = model_.weights;
  const Batch frames = {at.spans + at.windows, at.windows, 2 * config.encoder.positions};
  const Batch rows = {at.spans + 2 * at.windows, at.windows, config.encoder.positions};
  const Matrix mels = at.mels.slice_rows(0, 2 * distinct);
  const Matrix stacked_mels = at.stacked_mels.slice_rows(0, 2 * distinct);
  const Matrix convolved = at.convolved.slice_rows(0, 2 * distinct);
  const Matrix stacked_convolved = at.stacked_convolved.slice_rows(0, distinct);

  // Features are (max(L, peak - 8) + 4) / 4, where L is the logarithm to base ten.
  constexpr float kLn10 = std::numbers::ln10_v<float>;
  ops.log_mel(mels, frames, at.samples, at.spans, *model_.filter_bank);
  ops.limit_range(mels, frames, 8 * kLn10, 1 / (4 * kLn10), 1);
  workspace_.tap("features", mels);

  ops.stack_frames(stacked_mels, frames, mels, frames.spans, {.width = 3, .left = 1});
  ops.linear(convolved, stacked_mels, *weights.conv1.linear, kGelu);
  ops.stack_frames(stacked_convolved, rows, convolved, frames.spans,
                   {.width = 3, .step = 2, .left = 1});
  const bool is_whole = distinct == at.x.rows;
  const Matrix embedded = is_whole ? at.x : convolved.slice_rows(0, distinct);
  ops.linear(embedded, stacked_convolved, *weights.conv2.linear, kGelu);
  if (!is_whole) ops.gather_rows(at.x, embedded, at.sources, false);
  ops.gather_rows(at.x, weights.encoder_positions, at.positions, true);
}

void WhisperNetwork::run_encoder(const EncoderLayout& at) {
  Ops& ops = model_.ops;
  const WhisperConfig& config = model_.config;
  const WhisperWeights& weights = model_.weights;
  const Batch rows = {at.spans + 3 * at.windows, at.windows, config.encoder.positions};

  const auto [q, k, v] = split_columns<3>(at.scratch.qkv);
  for (const WhisperLayer& layer : weights.encoder) {
    ops.norm_linear(at.scratch.qkv, at.x, layer.qkv.norm, *layer.qkv.linear, {});
    ops.rough_attention(at.scratch.context, q, k, v, config.width / WhisperConfig::kHeadWidth,
                        rows);
    ops.linear(at.x, at.scratch.context, *layer.out.linear, kAdd);
    ops.feed_forward(at.x, at.scratch.hidden, layer.up.norm, *layer.up.linear, Activation::kGelu,
                     *layer.down.linear);
    if (&layer == &weights.encoder.front()) workspace_.tap("layer0", at.x);
  }

  const Matrix keys_values = at.scratch.qkv.slice_columns(config.width, 2 * config.width);
  for (int i = 0; i < config.decoder.layers; ++i) {
    const Dense& project = weights.decoder[i].cross_keys_values;
    ops.norm_linear(keys_values, at.x, project.norm, *project.linear, {});
    ops.decoder().fill_cache(at.caches, model_.sound_section(i), k, v);
  }
  if (workspace_.tapped()) {
    ops.norm(at.x, at.x, weights.encoder_norm);
    workspace_.tap("encoder", at.x);
  }
}

WhisperNetwork::DecoderLayout WhisperNetwork::plan_decoder(int rows, bool scored) {
  const WhisperConfig& config = model_.config;
  return {.rows = workspace_.array<DecoderRow>(rows),
          .x = workspace_.matrix(rows, config.width),
          .query = workspace_.operand(rows, config.width),
          .scratch = plan_layer(rows, config.decoder.hidden),
          // Rows of a round length can be written with whole vectors.
          .logits = workspace_.matrix(scored ? rows : 0, round_up(config.vocabulary, 128))
                        .slice_columns(0, config.vocabulary)};
}

WhisperNetwork::DecoderLayout WhisperNetwork::begin_decoder(Stage stage,
                                                            std::vector<DecoderRow> rows,
                                                            int beams) {
  const int wanted = static_cast<int>(rows.size()) / beams;
  const int count = workspace_.bucket(wanted, wanted <= 4 ? 1 : beams > 1 ? 4 : 8);
  const DecoderLayout at = workspace_.plan([&] {
    DecoderLayout layout = plan_decoder(count * beams, stage != kPrompt);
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

void WhisperNetwork::run_decoder(const DecoderLayout& at,
                                 const std::function<void(int)>& after_query) {
  Ops& ops = model_.ops;
  const WhisperWeights& weights = model_.weights;
  const Matrix context = at.scratch.context;
  const auto [q, k, v] = split_columns<3>(at.scratch.qkv);

  ops.decoder().embed_tokens(at.x, *weights.tokens.linear, weights.decoder_positions, at.rows);
  for (int i = 0; i < weights.decoder.size(); ++i) {
    const WhisperLayer& layer = weights.decoder[i];
    ops.norm_linear(at.scratch.qkv, at.x, layer.qkv.norm, *layer.qkv.linear, {});
    ops.decoder().causal_attention(context, q, k, v, at.rows, model_.text_section(i));
    ops.linear(at.x, context, *layer.out.linear, kAdd);
    ops.norm_linear(at.query, at.x, layer.cross_query.norm, *layer.cross_query.linear, {});
    if (after_query) after_query(i);
    ops.decoder().cross_attention(context, at.query, at.rows, model_.sound_section(i));
    ops.linear(at.x, context, *layer.cross_out.linear, kAdd);
    ops.feed_forward(at.x, at.scratch.hidden, layer.up.norm, *layer.up.linear, Activation::kGelu,
                     *layer.down.linear);
  }
  if (at.logits.rows > 0) {
    ops.norm_linear(at.logits, at.x, weights.decoder_norm, *weights.head.linear, {});
  }
}

std::vector<FirstImpression> WhisperNetwork::listen(std::span<const Sound> windows) {
  const WhisperConfig& config = model_.config;
  std::vector<DecoderRow> rows;
  for (const Sound& window : windows) rows.push_back(window.row(config.start_token(), 0));
  const DecoderLayout at = begin_decoder(kListen, rows);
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

void WhisperNetwork::prompt(const std::vector<DecoderRow>& rows) {
  if (rows.empty()) return;
  const DecoderLayout at = begin_decoder(kPrompt, rows);
  workspace_.replay({kPrompt, at.x.rows}, [&] { run_decoder(at); });
}

void WhisperNetwork::extend(std::vector<Hypothesis>& hypotheses,
                            const std::vector<DecoderRow>& rows, int steps) {
  const DecoderLayout at = begin_decoder(kExtend, rows);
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

void WhisperNetwork::extend(std::vector<Search>& searches, const std::vector<DecoderRow>& rows,
                            int beams, int steps) {
  const DecoderLayout at = begin_decoder(kSearch, rows, beams);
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

std::vector<Affinity> WhisperNetwork::align(std::span<const Script> scripts) {
  Packing packing;
  std::vector<DecoderRow> rows;
  std::vector<int32_t> lengths;
  for (const auto& [window, tokens] : scripts) {
    packing.add(static_cast<int>(tokens.size()));
    for (int i = 0; i < tokens.size(); ++i) rows.push_back(window.row(tokens[i], i));
    const auto length = static_cast<int32_t>(window.samples.size() / WhisperConfig::kSamplesPerRow);
    lengths.resize(rows.size(), std::max(length, 1));
  }
  struct Layout {
    DecoderLayout decoder;
    Span* spans;
    int32_t* lengths;
    Matrix weights, sums;
  };
  const int columns = std::ranges::max(lengths);
  const Layout at = workspace_.plan([&]() -> Layout {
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
