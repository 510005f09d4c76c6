#include "models/whisper/encoder.h"

#include <algorithm>
#include <numbers>

#include "base/numeric.h"
#include "models/lanes.h"

namespace harken {
namespace {

constexpr int kMirrored = FilterBankSpec::kFrame / 2;  // frames are centred on their sample
constexpr Epilogue kGelu = {.activation = Activation::kGelu};
constexpr int kEncoderWork = -1;  // in a replay's key, where the decoder's stages are not negative

struct EncoderLayout {
  int windows;
  Span* spans;  // `windows` each of samples, frames, distinct rows and rows
  int32_t* positions;
  int32_t* sources;  // which of the distinct rows each row is
  DecoderRow* caches;
  Matrix x;
  float* samples;
  Matrix mels, stacked_mels, convolved, stacked_convolved;
  Matrix qkv, context, hidden;
};

// Encodes windows together, in one lane.
class Part {
 public:
  Part(const WhisperParameters& model, Workspace& workspace)
      : model_(model), workspace_(workspace) {}

  void encode(std::span<const WindowSound> windows);

 private:
  EncoderLayout plan_encoder(int windows);
  int distinct_rows(int samples) const;
  void run_front(const EncoderLayout& at, int distinct);
  void run_encoder(const EncoderLayout& at);

  const WhisperParameters& model_;
  Workspace& workspace_;
};

EncoderLayout Part::plan_encoder(int windows) {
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
  at.convolved = workspace_.operand(2 * rows, config.width);
  at.stacked_convolved = workspace_.operand(rows, 3 * config.width);
  workspace_.rewind(after_x);
  at.qkv = workspace_.operand(rows, 3 * config.width);
  at.context = workspace_.operand(rows, config.width);
  at.hidden = workspace_.operand(rows, config.encoder.hidden);
  return at;
}

// Until their positions are added, the rows of a window's padding are all alike, but for the last.
// So the convolutions need only two of them, unless the work is recorded for all lengths or
// watched.
int Part::distinct_rows(int samples) const {
  constexpr int kReach = 4;  // of the sound into the padding, through a frame and two convolutions
  const int all = model_.config.encoder.positions;
  if (model_.ops.traits().asynchronous || workspace_.tapped()) return all;
  return std::min(all, samples / WhisperConfig::kSamplesPerRow + kReach + 2);
}

void Part::encode(std::span<const WindowSound> windows) {
  const WhisperConfig& config = model_.config;
  const auto count = static_cast<int>(windows.size());
  const auto window_size = static_cast<int>(config.window_samples());
  const EncoderLayout at = workspace_.plan([&] { return plan_encoder(count); });

  Packing samples, frames, distinct, rows;
  std::vector<int32_t> sources;
  std::vector<DecoderRow> caches;
  for (const WindowSound& window : windows) {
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
  workspace_.upload(at.sources, sources);
  workspace_.replay({kEncoderWork, count}, [&] {
    run_front(at, distinct.total);
    run_encoder(at);
  });
}

void Part::run_front(const EncoderLayout& at, int distinct) {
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
  const Matrix embedded = convolved.slice_rows(0, distinct);
  ops.linear(embedded, stacked_convolved, *weights.conv2.linear, kGelu);
  ops.gather_rows(at.x, embedded, at.sources, false);
  ops.gather_rows(at.x, weights.encoder_positions, at.positions, true);
}

void Part::run_encoder(const EncoderLayout& at) {
  Ops& ops = model_.ops;
  const WhisperConfig& config = model_.config;
  const WhisperWeights& weights = model_.weights;
  const Batch rows = {at.spans + 3 * at.windows, at.windows, config.encoder.positions};

  const auto [q, k, v] = split_columns<3>(at.qkv);
  const std::vector<WhisperLayer>& layers = weights.encoder;
  ops.norm_linear(at.qkv, at.x, layers[0].qkv.norm, *layers[0].qkv.linear, {});
  for (size_t i = 0; i < layers.size(); ++i) {
    const WhisperLayer& layer = layers[i];
    const Dense next = i + 1 < layers.size() ? layers[i + 1].qkv : Dense{};
    ops.rough_attention(at.context, q, k, v, config.width / WhisperConfig::kHeadWidth, rows);
    ops.end_layer(at.x, at.qkv, at.hidden, at.context,
                  {*layer.out.linear, layer.up.norm, *layer.up.linear, *layer.down.linear,
                   next.norm, next.linear, Activation::kGelu});
    if (i == 0) workspace_.tap("layer0", at.x);
  }

  const Matrix keys_values = at.qkv.slice_columns(config.width, 2 * config.width);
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

}  // namespace

WhisperEncoder::WhisperEncoder(const WhisperParameters& model, Workspace& workspace)
    : model_(model), first_lane_(workspace) {
  const int lanes = workspace.tapped() ? 1 : model.ops.traits().lanes;
  for (int lane = 1; lane < lanes; ++lane) other_lanes_.emplace_back(model.ops, Tap());
}

double WhisperEncoder::operations() const {
  const WhisperConfig& config = model_.config;
  const double rows = config.encoder.positions;
  const double width = config.width;
  const double layer = width * (4 * width + 2 * config.encoder.hidden + 4 * rows);
  return 2 * rows * (config.encoder.layers * layer + config.decoder.layers * 2 * width * width);
}

size_t WhisperEncoder::bytes() const {
  const WhisperConfig& config = model_.config;
  const size_t floats =
      std::max(5 * config.width + config.encoder.hidden,
               6 * config.width + 8 * config.mels + WhisperConfig::kSamplesPerRow);
  return sizeof(float) * floats * config.encoder.positions;
}

// In lanes, one part's upload hides behind the others' arithmetic.
void WhisperEncoder::encode(std::span<const WindowSound> windows, size_t at_once) {
  Ops& ops = model_.ops;
  const size_t count = windows.size();
  const auto lanes = static_cast<int>(std::min({other_lanes_.size() + 1, count, at_once}));
  const size_t parts = std::min(count, round_up<size_t>(ceil_div(count, at_once / lanes), lanes));
  const auto queue_parts = [&] {
    for (size_t part = 0; part < parts; ++part) {
      const auto lane = static_cast<int>(part % lanes);
      ops.use_lane(lane, lanes);
      const size_t first = count * part / parts;
      Part(model_, lane == 0 ? first_lane_ : other_lanes_[lane - 1])
          .encode(windows.subspan(first, count * (part + 1) / parts - first));
    }
  };
  lanes == 1 ? queue_parts() : with_lanes(ops, queue_parts);
}

}  // namespace harken
