#include "models/sensevoice_weights.h"

#include <algorithm>
#include <cmath>

namespace harken {
namespace {

constexpr int kStackedFrames = SenseVoiceSource::kStackedFrames;
constexpr int kInputWidth = SenseVoiceSource::kInputWidth;
constexpr int kQueryKinds = 16;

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

std::string layer_name(int layer, int first_stack) {
  if (layer == 0) return "encoder.encoders0.0";
  return layer < first_stack ? concat("encoder.encoders.", layer - 1)
                             : concat("encoder.tp_encoders.", layer - first_stack);
}

}  // namespace

SenseVoiceSource::SenseVoiceSource(const Gguf& file, Precision precision, ThreadPool& pool)
    : tensors(file.tensors()),
      shape(read_shape(file)),
      vocabulary(read_vocabulary(file)),
      first_stack(file.integer("sv.num_blocks", 1, 1024)),
      positions(sanm_positions(kMostRows, kInputWidth)) {
  // Every tensor is looked up first, so that a bad file's error does not depend on the threads.
  const int count = first_stack + file.integer("sv.tp_blocks", 0, 1024);
  Arena arena;
  for (int i = 0; i < count; ++i) {
    layers.emplace_back(tensors, layer_name(i, first_stack), i == 0 ? kInputWidth : shape.width,
                        shape, precision, arena);
  }
  head = GgufDense(tensors, "ctc.ctc_lo", vocabulary.size(), shape.width, "encoder.tp_norm",
                   precision, arena);
  pool.run(1 + count,
           [&](int task, int /*thread*/) { task == 0 ? head.round() : layers[task - 1].round(); });
}

SenseVoiceWeights::SenseVoiceWeights(Ops& ops, const SenseVoiceSource& source)
    : store(ops),
      shape(source.shape),
      vocabulary(source.vocabulary),
      filter_bank(ops.load_filter_bank(funasr_filter_bank())),
      first_stack(source.first_stack) {
  const TensorSet& tensors = source.tensors;
  // The encoder scales its input by √width; the constants that make the input carry that.
  const float input_scale = std::sqrt(static_cast<float>(shape.width));
  const Cmvn cmvn = read_cmvn(tensors, kStackedFrames);
  stacking = {.width = kStackedFrames,
              .step = SenseVoiceSource::kFramesPerRow,
              .left = kStackedFrames / 2,
              .repeat_edges = true,
              .shift = store.array<float>(cmvn.shift),
              .scale = store.array<float>(times(cmvn.scale, input_scale))};
  const Tensor& embedding = tensors.get("embed.weight", {kQueryKinds, kInputWidth});
  query_table = store.table(times(embedding.floats(), input_scale), kQueryKinds);
  positions = store.table(source.positions, SenseVoiceSource::kMostRows);
  for (const SanmSource& layer : source.layers) layers.push_back(layer.load(store));
  middle_norm = store.norm(tensors, "encoder.after_norm", shape.width);
  final_norm = store.norm(tensors, "encoder.tp_norm", shape.width);
  head = source.head.load(store);
}

}  // namespace harken
