#include "backends/cpu/linear.h"

#include <algorithm>

namespace harken::cpu {
namespace {

static_assert(Int8Matrix::kPanel == kPanel && Int8Matrix::kGroup == kWordBytes);

// Columns that are multiplied and finished together, while their sums are in the first cache.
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

// One layer applied to some rows.
struct Pass {
  const Machine& machine;
  Matrix out;
  Matrix in;
  const Norm* norm;
  const PanelLinear& weights;
  Epilogue epilogue;

  Pass slice(int first, int count) const {
    return {machine, out.slice_rows(first, count), in.slice_rows(first, count), norm, weights,
            epilogue};
  }

  bool reads_input_as_it_is() const { return !weights.is_int8() && norm == nullptr; }

  Operand reserve_operand(Workspace& workspace) const {
    if (reads_input_as_it_is()) return {in};
    if (!weights.is_int8()) return {workspace.inputs.matrix(in.rows, in.columns)};
    return {workspace.inputs.matrix(in.rows, in.columns / kWordBytes),
            workspace.scales.reserve<float>(in.rows)};
  }

  void prepare(const Operand& operand, Workspace& workspace) const {
    if (reads_input_as_it_is()) return;
    auto* spare = workspace.row.reserve<float>(in.columns);
    for (int r = 0; r < in.rows; ++r) {
      const float* row = in.row<float>(r);
      auto* words = operand.words.row<float>(r);
      if (norm != nullptr) {
        float* normalised = weights.is_int8() ? spare : words;
        machine.kernels.normalise(normalised, row, in.columns, *norm);
        row = normalised;
      }
      if (weights.is_int8()) {
        operand.scales[r] = machine.kernels.round_to_int8(reinterpret_cast<std::byte*>(words), row,
                                                          in.columns, machine.isa.int8_offset);
      }
    }
  }

  void compute(const Operand& operand, int first_column, int end_column,
               Workspace& workspace) const {
    const bool is_int8 = weights.is_int8();
    const Matrix strip = {workspace.sums.reserve<float>(out.rows * kStrip), out.rows, kStrip,
                          kStrip};
    for (int column = first_column; column < end_column; column += kStrip) {
      const int width = std::min(kStrip, end_column - column);
      const Matrix part = out.slice_columns(column, width);
      multiply(is_int8 ? machine.isa.multiply_int8 : machine.isa.multiply_f32,
               strip.slice_columns(0, width), operand.words, weights.panels.from(column), part);
      machine.kernels.finish({part, strip.row<float>(0), kStrip, &weights.bias[column],
                              operand.scales, is_int8 ? weights.int8.scales + column : nullptr,
                              is_int8 ? &weights.offsets[column] : nullptr, epilogue});
    }
  }

  void run_alone(Workspace& workspace) const {
    const Operand operand = reserve_operand(workspace);
    prepare(operand, workspace);
    compute(operand, 0, out.columns, workspace);
  }
};

// Rows split as evenly as can be, into a count of blocks that is a multiple of `multiple`.
class RowBlocks {
 public:
  RowBlocks(int rows, int multiple)
      : rows_(rows), count_(round_up(ceil_div(rows, kBlockRows), multiple)) {}

  int count() const { return count_; }
  Span operator[](int index) const { return {start(index), start(index + 1) - start(index)}; }

 private:
  int start(int64_t index) const { return static_cast<int>(index * rows_ / count_); }

  int rows_;
  int count_;
};

bool threads_work_alone(const Machine& machine, int rows) {
  return machine.threads() == 1 ||
         rows >= kTilesToWorkAlone * machine.isa.tile_rows * machine.threads();
}

template <class Task>
void run_row_blocks(Machine& machine, int rows, const Task& task) {
  const RowBlocks blocks(rows, machine.threads());
  machine.run(blocks.count(),
              [&](int index, Workspace& workspace) { task(blocks[index], workspace); });
}

// For few rows: all threads prepare them, and then each reads its own part of the weights.
void run_columns(Machine& machine, const Pass& pass) {
  constexpr int kPreparedRows = 8;
  constexpr int kTasksPerThread = 8;
  const int rows = pass.out.rows;
  const Operand operand = pass.reserve_operand(machine.shared);
  if (!pass.reads_input_as_it_is()) {
    machine.run_ranges(rows, kPreparedRows, [&](int first, int end, Workspace& workspace) {
      pass.slice(first, end - first).prepare(operand.slice(first, end - first), workspace);
    });
  }
  const RowBlocks blocks(rows, 1);
  const int columns = pass.out.columns;
  const int width = round_up(ceil_div(columns, kTasksPerThread * machine.threads()), kStrip);
  machine.run(ceil_div(columns, width) * blocks.count(), [&](int index, Workspace& workspace) {
    const Span block = blocks[index % blocks.count()];
    const int first = index / blocks.count() * width;
    pass.slice(block.start, block.length)
        .compute(operand.slice(block.start, block.length), first, std::min(columns, first + width),
                 workspace);
  });
}

std::vector<float> padded_bias(std::span<const float> bias, int outputs) {
  std::vector<float> padded(round_up(outputs, kPanel));
  std::ranges::copy(bias, padded.begin());
  return padded;
}

}  // namespace

PanelLinear::PanelLinear(const Int8Matrix& weights, std::span<const float> biases, int input_offset)
    : panels{bytes_of(weights.values), static_cast<size_t>(weights.inputs) * kPanel},
      bias(padded_bias(biases, weights.outputs)),
      int8(weights),
      offsets(weights.sums, weights.sums + bias.size()) {
  outputs = weights.outputs;
  inputs = weights.inputs;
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
  const Pass pass = {machine, out, in, norm, weights, epilogue};
  if (!threads_work_alone(machine, out.rows)) return run_columns(machine, pass);
  run_row_blocks(machine, out.rows, [&](Span block, Workspace& workspace) {
    pass.slice(block.start, block.length).run_alone(workspace);
  });
}

void feed_forward(Machine& machine, Matrix x, Matrix hidden, const Norm& norm,
                  const PanelLinear& up, Activation activation, const PanelLinear& down) {
  if (!threads_work_alone(machine, x.rows)) {
    linear(machine, hidden, x, &norm, up, {.activation = activation});
    linear(machine, x, hidden, nullptr, down, {.accumulate = true});
    return;
  }
  // A block's hidden rows stay in its thread's cache, and `hidden` is never touched.
  run_row_blocks(machine, x.rows, [&](Span block, Workspace& workspace) {
    const Matrix rows = x.slice_rows(block.start, block.length);
    const Matrix own = workspace.outputs.matrix(block.length, up.outputs);
    Pass{machine, own, rows, &norm, up, {.activation = activation}}.run_alone(workspace);
    Pass{machine, rows, own, nullptr, down, {.accumulate = true}}.run_alone(workspace);
  });
}

}  // namespace harken::cpu
