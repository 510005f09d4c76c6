#include "backends/cpu/linear.h"

#include <algorithm>

namespace harken::cpu {
namespace {

static_assert(Int8Matrix::kPanel == kPanel && Int8Matrix::kGroup == kWordBytes);

// Threads share out columns in multiples of this, the widest tile.
constexpr int kStrip = 4 * kPanel;
// The most rows that meet each strip of weights together.
constexpr int kBlockRows = 96;
// With this many tiles of rows for each thread, reading all the weights costs it less than
// trading rows with the others does.
constexpr int kTilesToWorkAlone = 4;

// A layer's input as its product reads it.
struct Operand {
  Matrix words;
  float* scales = nullptr;  // for int8

  Operand slice(int first, int count) const {
    return {words.slice_rows(first, count), scales == nullptr ? nullptr : scales + first};
  }
};

void copy(Matrix to, Matrix from) {
  for (int r = 0; r < to.rows; ++r) std::copy_n(from.row<float>(r), to.columns, to.row<float>(r));
}

// One layer applied to some rows.
struct Pass {
  Machine& machine;
  Matrix out;
  Matrix in;
  const Norm* norm;
  const PanelLinear& weights;
  Epilogue epilogue;

  Pass slice(int first, int count) const {
    Pass part = *this;
    part.out = out.slice_rows(first, count);
    part.in = in.slice_rows(first, count);
    return part;
  }

  bool reads_input_as_it_is() const { return !weights.is_int8() && norm == nullptr; }

  Operand reserve_operand(Workspace& workspace) const {
    if (reads_input_as_it_is()) return {in};
    if (!weights.is_int8()) return {workspace.inputs.matrix(in.rows, in.columns)};
    const int depth = in.columns / kWordBytes;
    const int spare = machine.isa.set_aside != nullptr ? Aside::most_words(depth) : 0;
    return {workspace.inputs.matrix(in.rows, depth + spare).slice_columns(0, depth),
            workspace.scales.reserve<float>(in.rows)};
  }

  void prepare(const Operand& operand, Workspace& workspace) const {
    if (reads_input_as_it_is()) return;
    // A few rows at a time, whose sums hide each other's latency.
    constexpr int kTogether = 4;
    const Matrix spare = workspace.row.matrix(kTogether, in.columns);
    for (int first = 0; first < in.rows; first += kTogether) {
      Matrix rows = in.slice_rows(first, std::min(kTogether, in.rows - first));
      const Operand part = operand.slice(first, rows.rows);
      if (norm != nullptr) {
        const Matrix normalised = weights.is_int8() ? spare.slice_rows(0, rows.rows) : part.words;
        machine.kernels.normalise(normalised, rows, *norm);
        rows = normalised;
      }
      if (!weights.is_int8()) continue;
      machine.kernels.round_to_int8(part.words, part.scales, rows, machine.isa.int8_offset);
      for (int r = 0; machine.isa.set_aside != nullptr && r < rows.rows; ++r) {
        machine.isa.set_aside(reinterpret_cast<std::byte*>(part.words.row<float>(r)),
                              part.words.columns);
      }
    }
  }

  // `out` stands for the layer's outputs from `origin` on.
  void compute(const Operand& operand, int origin, Workspace& workspace) const {
    const auto multiply_into = [&](Matrix to, int column) {
      const bool is_int8 = weights.is_int8();
      multiply(is_int8 ? machine.isa.multiply_int8 : machine.isa.multiply_f32, to, operand.words,
               weights.panels.from(column),
               {.column_offsets = weights.offsets.empty() ? nullptr : &weights.offsets[column],
                .column_scales = is_int8 ? weights.int8.scales + column : nullptr,
                .row_scales = operand.scales,
                .bias = &weights.bias[column],
                .accumulate = epilogue.accumulate,
                .relu = epilogue.activation == Activation::kRelu});
    };
    // A product writes whole panels, so a last strip that has a broken one goes through scratch.
    const int direct = out.columns % kPanel == 0 ? out.columns : out.columns / kStrip * kStrip;
    if (direct > 0) multiply_into(out.slice_columns(0, direct), origin);
    if (direct < out.columns) {
      const Matrix rest = out.slice_columns(direct, out.columns - direct);
      const Matrix padded = workspace.sums.matrix(rest.rows, rest.columns);
      if (epilogue.accumulate) copy(padded, rest);
      multiply_into(padded, origin + direct);
      copy(rest, padded);
    }
    if (epilogue.activation == Activation::kGelu) machine.kernels.gelu(out);
  }

  // As one task, whose parts other threads may take.
  void run_alone(Workspace& own) const {
    constexpr int kValuesPerPart = 32 << 10;
    constexpr int kWeightsPerPart = 128 << 10;
    const Operand operand = reserve_operand(own);
    machine.split(
        own, in.rows, ceil_div(kValuesPerPart, in.columns), [&](Span rows, Workspace& workspace) {
          slice(rows.start, rows.length).prepare(operand.slice(rows.start, rows.length), workspace);
        });
    const int width = round_up(ceil_div(kWeightsPerPart, in.columns), kStrip);
    machine.split(own, out.columns, width, [&](Span columns, Workspace& workspace) {
      Pass part = *this;
      part.out = out.slice_columns(columns.start, columns.length);
      part.compute(operand, columns.start, workspace);
    });
  }
};

bool threads_work_alone(const Machine& machine, int rows) {
  return machine.threads() == 1 ||
         rows >= kTilesToWorkAlone * machine.isa.tile_rows * machine.threads();
}

template <class Task>
void run_row_blocks(Machine& machine, int rows, const Task& task) {
  const RowBlocks blocks(rows, kBlockRows, machine.threads());
  machine.run(
      blocks.count(), [&](int index, Workspace& workspace) { task(blocks[index], workspace); },
      true);
}

// All threads prepare the rows. Then this calls task(rows, columns, the rows' operand, workspace)
// for each block of rows by `width` columns, so that each thread reads its own part of the weights.
template <class Task>
void run_columns(Machine& machine, const Pass& pass, int width, const Task& task) {
  constexpr int kPreparedRows = 8;
  const int rows = pass.in.rows;
  const Operand operand = pass.reserve_operand(machine.shared);
  if (!pass.reads_input_as_it_is()) {
    machine.run_ranges(rows, kPreparedRows, [&](int first, int end, Workspace& workspace) {
      pass.slice(first, end - first).prepare(operand.slice(first, end - first), workspace);
    });
  }
  const RowBlocks blocks(rows, kBlockRows, 1);
  const int columns = pass.weights.outputs;
  machine.run(ceil_div(columns, width) * blocks.count(), [&](int index, Workspace& workspace) {
    const Span block = blocks[index % blocks.count()];
    const int first = index / blocks.count() * width;
    task(block, Span{first, std::min(width, columns - first)},
         operand.slice(block.start, block.length), workspace);
  });
}

void run(Machine& machine, const Pass& pass) {
  const Matrix out = pass.out;
  if (threads_work_alone(machine, out.rows)) {
    return run_row_blocks(machine, out.rows, [&](Span block, Workspace& workspace) {
      pass.slice(block.start, block.length).run_alone(workspace);
    });
  }
  constexpr int kTasksPerThread = 8;
  const int width = round_up(ceil_div(out.columns, kTasksPerThread * machine.threads()), kStrip);
  run_columns(machine, pass, width,
              [&](Span rows, Span columns, const Operand& operand, Workspace& workspace) {
                Pass part = pass;
                part.out = part_of(out, rows, columns);
                part.compute(operand, columns.start, workspace);
              });
}

struct FeedForward {
  const Norm& norm;
  const PanelLinear& up;
  Activation activation;
  const PanelLinear& down;

  Pass first(Machine& machine, Matrix hidden, Matrix x) const {
    return {machine, hidden, x, &norm, up, {.activation = activation}};
  }
  Pass second(Machine& machine, Matrix x, Matrix hidden) const {
    return {machine, x, hidden, nullptr, down, {.accumulate = true}};
  }

  // The hidden rows stay in the thread's cache.
  void run_alone(Machine& machine, Matrix x, Workspace& workspace) const {
    const Matrix hidden = workspace.outputs.matrix(x.rows, up.outputs);
    first(machine, hidden, x).run_alone(workspace);
    second(machine, x, hidden).run_alone(workspace);
  }
};

std::vector<float> padded_bias(std::span<const float> bias, int outputs) {
  std::vector<float> padded(round_up(outputs, kPanel));
  std::ranges::copy(bias, padded.begin());
  return padded;
}

}  // namespace

PanelLinear::PanelLinear(const Int8Matrix& weights, std::span<const float> biases, int input_offset)
    : panels{bytes_of(weights.values), static_cast<size_t>(weights.inputs) * kPanel},
      bias(padded_bias(biases, weights.outputs)),
      int8(weights) {
  outputs = weights.outputs;
  inputs = weights.inputs;
  if (input_offset != 0) offsets.assign(weights.sums, weights.sums + bias.size());
  for (int32_t& offset : offsets) offset *= input_offset;
}

PanelLinear::PanelLinear(std::span<const float> weights, int output_count,
                         std::span<const float> biases)
    : bias(padded_bias(biases, output_count)) {
  outputs = output_count;
  inputs = static_cast<int>(weights.size() / outputs);
  auto* packed = floats.reserve<float>(bias.size() * inputs);
  panels = {bytes_of(packed), static_cast<size_t>(inputs) * kLineBytes};
  for (int first = 0; first < outputs; first += kPanel) {
    for (int input = 0; input < inputs; ++input) {
      for (size_t output = first; output < first + kPanel; ++output) {
        *packed++ = output < outputs ? weights[output * inputs + input] : 0;
      }
    }
  }
}

float PanelLinear::weight(int output, int input) const {
  if (is_int8()) {
    return int8.scales[output] * static_cast<float>(int8.values[int8.offset(output, input)]);
  }
  return reinterpret_cast<const float*>(panels.from(output).data)[input * kPanel + output % kPanel];
}

void linear(Machine& machine, Matrix out, Matrix in, const Norm* norm, const PanelLinear& weights,
            Epilogue epilogue) {
  run(machine, {machine, out, in, norm, weights, epilogue});
}

void linear_in_parts(Machine& machine, Matrix in, const PanelLinear& weights, int width,
                     const PartReader& read) {
  const Pass pass = {machine, in, in, nullptr, weights, {}};
  run_columns(machine, pass, width,
              [&](Span rows, Span columns, const Operand& operand, Workspace& workspace) {
                Pass part = pass;
                part.out = workspace.outputs.matrix(rows.length, columns.length);
                part.compute(operand, columns.start, workspace);
                read(part.out, rows.start, columns.start, machine.thread_of(workspace));
              });
}

void feed_forward(Machine& machine, Matrix x, Matrix hidden, const Norm& norm,
                  const PanelLinear& up, Activation activation, const PanelLinear& down) {
  const FeedForward pair = {norm, up, activation, down};
  if (!threads_work_alone(machine, x.rows)) {
    run(machine, pair.first(machine, hidden, x));
    run(machine, pair.second(machine, x, hidden));
    return;
  }
  run_row_blocks(machine, x.rows, [&](Span block, Workspace& workspace) {
    pair.run_alone(machine, x.slice_rows(block.start, block.length), workspace);
  });
}

bool end_layer_alone(Machine& machine, Matrix x, Matrix projected, Matrix context,
                     const LayerEnd& layer) {
  if (!threads_work_alone(machine, x.rows)) return false;
  const FeedForward pair = {layer.norm, own(layer.up), layer.activation, own(layer.down)};
  run_row_blocks(machine, x.rows, [&](Span block, Workspace& workspace) {
    const auto rows = [&](Matrix matrix) { return matrix.slice_rows(block.start, block.length); };
    Pass{machine, rows(x), rows(context), nullptr, own(layer.out), {.accumulate = true}}.run_alone(
        workspace);
    pair.run_alone(machine, rows(x), workspace);
    if (layer.next == nullptr) return;
    Pass{machine, rows(projected), rows(x), &layer.next_norm, own(*layer.next), {}}.run_alone(
        workspace);
  });
  return true;
}

}  // namespace harken::cpu
