#include "backends/cuda/products.h"

#include <algorithm>

#include "base/numeric.h"

namespace harken::cuda {
namespace {

// A head takes as many rows at once as keep its scores within this many bytes.
constexpr size_t kScoreBytes = 128 << 20;

static_assert(kPaddedOutputs == Int8Matrix::kOutputMultiple &&
              kStageBytes == Int8Matrix::kInputMultiple && Int8Matrix::kPanel == 16 &&
              Int8Matrix::kGroup == 4);

struct CudaLinear : Linear {
  Buffer memory;  // the values, the bias and the scales
  Weights weights = {};
};

bool is_aligned(Matrix matrix) {
  return address_of(matrix.data) % 16 == 0 && matrix.stride * size_of(matrix.type) % 16 == 0;
}

Finish finish_for(Epilogue epilogue) {
  if (epilogue.activation == Activation::kRelu) return Finish::kRelu;
  if (epilogue.activation == Activation::kGelu) return Finish::kGelu;
  return epilogue.accumulate ? Finish::kAdd : Finish::kStore;
}

Output output_for(Matrix out, Epilogue epilogue) {
  return {out, finish_for(epilogue), is_aligned(out)};
}

RowNorm row_norm(const Norm& norm) { return {norm.gain, norm.bias, norm.epsilon}; }

PreparedRows as_prepared(Matrix matrix) {
  const auto size = static_cast<int>(size_of(matrix.type));
  return {matrix.data, nullptr, matrix.stride * size, matrix.columns * size};
}

ProductShape shape_of(int rows, const Weights& weights, const Norm& norm = {}) {
  return {rows, weights.outputs, weights.inputs, norm.gain != nullptr};
}

std::optional<LeanPlan> lean_plan(const Card& card, const Output& out, Matrix in, const Norm& norm,
                                  const Weights& weights) {
  const ProductShape shape = shape_of(in.rows, weights, norm);
  if (out.aligned == 0) return std::nullopt;
  if (shape.has_norm) {
    return out.matrix.type == Type::kBF16 ? plan_lean(card, shape, LeanForm::kNormed)
                                          : std::nullopt;
  }
  if (in.type != Type::kBF16 || out.finish != Finish::kAdd) return std::nullopt;
  return plan_lean(card, shape, shape.inputs == kLeanWidth ? LeanForm::kShort : LeanForm::kLong);
}

std::optional<TiledPlan> streamed_plan(const Card& card, const Output& out,
                                       const Weights& weights) {
  const bool suits =
      out.aligned != 0 && (out.finish == Finish::kAdd || out.matrix.type == Type::kBF16);
  return suits ? plan_streamed(card, shape_of(out.matrix.rows, weights)) : std::nullopt;
}

}  // namespace

const Weights& weights_of(const Linear& linear) {
  return static_cast<const CudaLinear&>(linear).weights;
}

std::unique_ptr<Linear> Products::load(const Int8Matrix& matrix, std::span<const float> bias) {
  const size_t padded = matrix.padded_outputs();
  return load({.outputs = matrix.outputs,
               .inputs = matrix.inputs,
               .steps = matrix.inputs / kStepBytes,
               .format = Format::kPackedInt8},
              std::as_bytes(std::span(matrix.values, padded * matrix.inputs)),
              {matrix.scales, padded}, bias);
}

std::unique_ptr<Linear> Products::load(std::span<const float> values, int outputs,
                                       std::span<const float> bias, Format format) {
  const auto inputs = static_cast<int>(values.size() / outputs);
  return load({.outputs = outputs,
               .inputs = inputs,
               .steps = round_up(2 * inputs, kStageBytes) / kStepBytes,
               .format = format},
              std::as_bytes(values), {}, bias);
}

std::unique_ptr<Linear> Products::load(Weights weights, std::span<const std::byte> values,
                                       std::span<const float> scales, std::span<const float> bias) {
  const int padded = round_up(weights.outputs, kPaddedOutputs);
  const bool packed = weights.format != Format::kRowsF32;
  const size_t value_bytes = packed ? static_cast<size_t>(padded) * weights.steps * kStepBytes
                                    : round_up<size_t>(values.size(), 256);
  std::vector<float> columns(bias.begin(), bias.end());
  columns.resize(padded);
  columns.insert(columns.end(), scales.begin(), scales.end());

  auto linear = std::make_unique<CudaLinear>();
  linear->outputs = weights.outputs;
  linear->inputs = weights.inputs;
  linear->memory = device_.allocate(value_bytes + columns.size() * sizeof(float));
  weights.values = linear->memory.get();
  weights.bias = static_cast<float*>(weights.values) + value_bytes / sizeof(float);
  weights.scales = weights.bias + padded;
  linear->weights = weights;

  void* source = packed ? device_.scratch(Device::Scratch::kRows, values.size()) : weights.values;
  staging_.upload(source, values);
  if (packed) device_.launch(kernel::pack_weights, {padded / kBlockWarps}, {weights, source});
  // Products fetch weights before the kernel ahead of them ends. This copy stands between the two.
  staging_.upload(weights.bias, std::as_bytes(std::span(columns)));
  return linear;
}

void Products::norm(Matrix out, Matrix in, const Norm& norm) {
  device_.launch(out.type == Type::kF32 ? kernel::prepare_f32 : kernel::prepare_bf16,
                 {ceil_div(out.rows, kBlockWarps)},
                 {as_prepared(out), in.slice_rows(0, out.rows), row_norm(norm)});
}

PreparedRows Products::prepare(Matrix in, const Norm& norm, const Weights& weights, bool packs) {
  const bool exact = weights.format == Format::kRowsF32;
  const int bytes = exact ? 4 * weights.inputs : weights.steps * kStepBytes;
  const size_t total = static_cast<size_t>(round_up(in.rows, packs ? kStreamedRows : 1)) * bytes;
  void* data = device_.scratch(Device::Scratch::kRows, total + in.rows * sizeof(float));
  const PreparedRows rows = {data, static_cast<float*>(data) + total / sizeof(float), bytes, bytes};
  const bool int8 = weights.format == Format::kPackedInt8;
  const auto kernel = int8    ? kernel::prepare_int8
                      : exact ? kernel::prepare_f32
                              : kernel::prepare_bf16;
  const int norm_bytes = int8 && norm.gain != nullptr ? 8 * weights.inputs : 0;
  device_.launch(kernel, {.x = ceil_div(in.rows, kBlockWarps), .shared_bytes = norm_bytes},
                 {rows, in, row_norm(norm), packs});
  return rows;
}

void Products::launch(const ResidentPlan& plan, ResidentArguments arguments) {
  arguments.groups = plan.groups;
  arguments.slices = plan.slices;
  arguments.warps = plan.launch.threads / kWarp;
  device_.launch(plan.tile.kernel, plan.launch, arguments);
}

void Products::launch(TiledInput input, const TiledArguments& arguments) {
  const TiledPlan plan =
      plan_tiled(device_.card(), shape_of(arguments.out.matrix.rows, arguments.weights), input);
  device_.launch(plan.kernel, plan.launch, arguments);
}

void Products::multiply_bytes(const Output& out, Matrix in, const Norm& norm,
                              const Weights& weights) {
  const Card& card = device_.card();
  const ProductShape shape = shape_of(in.rows, weights, norm);
  ResidentArguments arguments = {out, in, row_norm(norm), weights};
  if (const auto plan = plan_row(card, shape)) {
    arguments.slices = plan->slices;
    return device_.launch(plan->kernel, plan->launch, arguments);
  }
  if (const auto plan = lean_plan(card, out, in, norm, weights)) {
    return device_.launch(plan->kernel, plan->launch, arguments);
  }
  if (const auto plan = streamed_plan(card, out, weights)) {
    return device_.launch(plan->kernel, plan->launch,
                          {out, prepare(in, norm, weights, true), weights});
  }
  if (const auto plan = plan_resident(card, shape)) return launch(*plan, arguments);
  launch(TiledInput::kInt8, {out, prepare(in, norm, weights), weights});
}

void Products::linear(Matrix out, Matrix in, const Norm& norm, const Weights& weights,
                      Epilogue epilogue) {
  if (out.rows == 0) return;
  in.rows = out.rows;
  const Output output = output_for(out, epilogue);
  const bool has_norm = norm.gain != nullptr;
  switch (weights.format) {
    case Format::kPackedInt8:
      return multiply_bytes(output, in, norm, weights);
    case Format::kPackedBF16: {
      const bool ready = !has_norm && in.type == Type::kBF16 && is_aligned(in) &&
                         2 * in.columns == weights.steps * kStepBytes;
      return launch(TiledInput::kBF16,
                    {output, ready ? as_prepared(in) : prepare(in, norm, weights), weights});
    }
    case Format::kRowsF32:
      if (has_norm || in.type != Type::kF32) {
        in = {prepare(in, norm, weights).data, in.rows, in.columns, in.columns};
      }
      return device_.launch(kernel::exact_product,
                            {ceil_div(in.rows, kExactTile), ceil_div(weights.outputs, kExactTile)},
                            {output, in, weights});
  }
}

void Products::feed_forward(Matrix x, Matrix hidden, const Norm& norm, const Weights& up,
                            Activation activation, const Weights& down) {
  if (x.rows == 0) return;
  hidden.rows = x.rows;
  const Card& card = device_.card();
  const Epilogue activate = {.activation = activation};
  const Epilogue add = {.accumulate = true};
  const bool int8 = up.format == Format::kPackedInt8 && down.format == Format::kPackedInt8;
  const auto plan = int8 ? plan_resident(card, shape_of(x.rows, up, norm)) : std::nullopt;
  if (!plan || !plan->finds_peaks() || hidden.type != Type::kBF16 ||
      activation == Activation::kNone || plan_resident(card, shape_of(x.rows, down)) ||
      plan_streamed(card, shape_of(x.rows, down))) {
    linear(hidden, x, norm, up, activate);
    return linear(x, hidden, {}, down, add);
  }

  // The first product notes each hidden row's peak, so the second can round rows as it reads them.
  const int parts = plan->launch.x;
  void* memory = device_.scratch(Device::Scratch::kRows, sizeof(float) * x.rows * parts);
  const RowPeaks peaks = {static_cast<float*>(memory), parts};
  launch(*plan, {output_for(hidden, activate), x, row_norm(norm), up, peaks});
  launch(TiledInput::kBF16ToRound, {output_for(x, add), as_prepared(hidden), down, peaks});
}

bool Products::end_layer_at_once(Matrix x, Matrix projected, Matrix context,
                                 const LayerEnd& layer) {
  const auto has_shape = [](const Linear& linear, int outputs, int inputs) {
    return weights_of(linear).format == Format::kPackedInt8 && linear.outputs == outputs &&
           linear.inputs == inputs;
  };
  const Linear* next = layer.next;
  const auto plan = plan_layer_end(device_.card(), x.rows, next != nullptr ? next->outputs : 0,
                                   finish_for({layer.activation}));
  if (!plan || context.type != Type::kBF16 || !has_shape(layer.out, kEndWidth, kEndWidth) ||
      !has_shape(layer.up, kEndHidden, kEndWidth) ||
      !has_shape(layer.down, kEndWidth, kEndHidden) ||
      (next != nullptr && !has_shape(*next, next->outputs, kEndWidth))) {
    return false;
  }
  context.rows = projected.rows = x.rows;
  device_.launch(plan->kernel, plan->launch,
                 {x,
                  context,
                  projected,
                  {weights_of(layer.out), weights_of(layer.up), weights_of(layer.down),
                   next != nullptr ? weights_of(*next) : Weights{}},
                  {row_norm(layer.norm), row_norm(next != nullptr ? layer.next_norm : layer.norm)},
                  plan->height});
  return true;
}

void Products::top_tokens(TopTokens* out, Matrix in, const Weights& head, const uint8_t* allowed,
                          int count) {
  if (in.rows == 0) return;
  const Card& card = device_.card();
  const bool grouped = head.format == Format::kPackedInt8 && plan_head(card, shape_of(1, head));
  const int padded = round_up(head.outputs, kPaddedOutputs);
  const int stride = grouped ? padded / LogitGroup::kSize : padded;
  const size_t row_bytes = stride * (grouped ? sizeof(LogitGroup) : sizeof(float));
  const int pieces = static_cast<int>(ceil_div(in.rows * row_bytes, kScoreBytes));
  const int most_rows = ceil_div(in.rows, pieces);
  void* memory = device_.scratch(Device::Scratch::kResults, most_rows * row_bytes);

  for (int first = 0; first < in.rows; first += most_rows) {
    const Matrix rows = in.slice_rows(first, std::min(most_rows, in.rows - first));
    const Matrix scores = {memory, rows.rows, grouped ? stride : head.outputs, stride};
    const TopArguments top = {out + first, scores, rows, head, allowed, count};
    if (const auto plan = grouped ? plan_head(card, shape_of(rows.rows, head)) : std::nullopt) {
      launch(*plan, {.out = {scores}, .in = rows, .weights = head, .allowed = allowed});
      device_.launch(
          kernel::top_of_groups,
          {.x = ceil_div(rows.rows, kBlockWarps), .shared_bytes = kBlockWarps * head.inputs}, top);
    } else {
      linear(scores, rows, {}, head, {});
      device_.launch(kernel::top_of_logits, {rows.rows}, top);
    }
  }
}

}  // namespace harken::cuda
