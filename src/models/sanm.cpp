#include "models/sanm.h"

#include <cmath>
#include <complex>

namespace harken {

GgufDense::GgufDense(const TensorSet& tensors, const std::string& name, int outputs, int inputs,
                     const std::string& norm, Precision precision, Arena& arena, bool has_bias)
    : precision(precision),
      in_integers(precision == Precision::kFast &&
                  tensors.get(name + ".weight").type == TensorType::kQ8_0 &&
                  inputs % Int8Matrix::kInputMultiple == 0) {
  source.append(tensors, name, outputs, inputs, has_bias);
  if (!norm.empty()) source.set_norm(tensors, norm);
  if (in_integers) memory = arena.take(quantized_bytes(source.weights));
}

void GgufDense::round() {
  if (in_integers) rounded = round_to_int8(std::move(source), std::move(memory));
}

Dense GgufDense::load(WeightStore& store) const {
  return in_integers ? store.dense(rounded) : store.dense(source, precision);
}

SanmSource::SanmSource(const TensorSet& tensors, const std::string& prefix, int inputs,
                       const SanmShape& shape, Precision precision, Arena& arena)
    : qkv_(tensors, prefix + ".self_attn.linear_q_k_v", 3 * shape.width, inputs, prefix + ".norm1",
           precision, arena),
      tap_count_(shape.taps),
      taps_(
          tensors.get(prefix + ".self_attn.fsmn_block.weight", {shape.taps, shape.width}).floats()),
      out_(tensors, prefix + ".self_attn.linear_out", shape.width, shape.width, "", precision,
           arena),
      up_(tensors, prefix + ".feed_forward.w_1", shape.hidden, shape.width, prefix + ".norm2",
          precision, arena),
      down_(tensors, prefix + ".feed_forward.w_2", shape.width, shape.hidden, "", precision,
            arena) {}

void SanmSource::round() {
  if (down_.in_integers) balance_across_relu(up_.source, down_.source);
  for (GgufDense* dense : {&up_, &down_, &qkv_, &out_}) dense->round();
}

SanmLayer SanmSource::load(WeightStore& store) const {
  return {.qkv = qkv_.load(store),
          .memory = {store.table(taps_, tap_count_), (tap_count_ - 1) / 2},
          .out = out_.load(store),
          .up = up_.load(store),
          .down = down_.load(store)};
}

SanmScratch plan_sanm(Workspace& workspace, int rows, const SanmShape& shape) {
  SanmScratch scratch;
  const size_t start = workspace.mark();
  scratch.hidden = workspace.operand(rows, shape.hidden);
  const size_t hidden_end = workspace.mark();
  workspace.rewind(start);  // the two halves of a layer take turns, and so share the cache
  scratch.qkv = workspace.operand(rows, 3 * shape.width);
  scratch.context = workspace.operand(rows, shape.width);
  workspace.rewind(std::max(hidden_end, workspace.mark()));
  return scratch;
}

void run_sanm_layers(Ops& ops, Matrix x, Matrix in, std::span<const SanmLayer> layers, int heads,
                     const Batch& batch, const SanmScratch& scratch) {
  if (layers.empty()) return;
  const auto [q, k, v] = split_columns<3>(scratch.qkv);
  ops.norm_linear(scratch.qkv, in, layers[0].qkv.norm, *layers[0].qkv.linear, {});
  for (size_t i = 0; i < layers.size(); ++i) {
    const SanmLayer& layer = layers[i];
    const Dense next = i + 1 < layers.size() ? layers[i + 1].qkv : Dense{};
    const bool has_residual = i > 0 || in.data == x.data;
    ops.attention_and_fsmn(scratch.context, x, q, k, v, heads, layer.memory, batch, has_residual);
    ops.end_layer(x, scratch.qkv, scratch.hidden, scratch.context,
                  {*layer.out.linear, layer.up.norm, *layer.up.linear, *layer.down.linear,
                   next.norm, next.linear});
  }
}

std::vector<float> sanm_positions(int rows, int width) {
  const int half = width / 2;
  std::vector<float> table(static_cast<size_t>(rows) * width);
  for (int i = 0; i < half; ++i) {
    const auto turn = std::polar(1.0, std::pow(10000.0, -static_cast<double>(i) / (half - 1)));
    std::complex<double> phase = 1;
    for (size_t row = 0; row < rows; ++row) {
      phase *= turn;
      table[row * width + i] = static_cast<float>(phase.imag());
      table[row * width + half + i] = static_cast<float>(phase.real());
    }
  }
  return table;
}

}  // namespace harken
