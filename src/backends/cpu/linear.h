// Linear layers, in int8 or f32.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "backends/cpu/machine.h"
#include "backends/ops.h"

namespace harken::cpu {

struct PanelLinear : Linear {
  // Shares the memory of `weights`.
  PanelLinear(const Int8Matrix& weights, std::span<const float> biases, int input_offset);
  // `weights` is [outputs, inputs].
  PanelLinear(std::span<const float> weights, int output_count, std::span<const float> biases);

  bool is_int8() const { return int8.values != nullptr; }
  float weight(int output, int input) const;

  Panels panels;
  std::vector<float> bias;       // padded to a panel
  Int8Matrix int8;               // empty for f32
  std::vector<int32_t> offsets;  // what the inputs' offset adds to each sum, if they have one
  Storage floats;                // empty for int8
};

inline const PanelLinear& own(const Linear& linear) {
  return static_cast<const PanelLinear&>(linear);
}

// `norm` may be null.
void linear(Machine& machine, Matrix out, Matrix in, const Norm* norm, const PanelLinear& weights,
            Epilogue epilogue);

// For an output that is too large to keep: calls read(part, its first row, its first column, the
// thread's number) for blocks of it that are `width` columns wide, a multiple of 64.
using PartReader = std::function<void(Matrix part, int row, int column, int thread)>;
void linear_in_parts(Machine& machine, Matrix in, const PanelLinear& weights, int width,
                     const PartReader& read);

void feed_forward(Machine& machine, Matrix x, Matrix hidden, const Norm& norm,
                  const PanelLinear& up, Activation activation, const PanelLinear& down);

// Ops::end_layer with no wait between its steps. False, with nothing done, if the rows are too few
// for each thread to have its own.
bool end_layer_alone(Machine& machine, Matrix x, Matrix projected, Matrix context,
                     const LayerEnd& layer);

}  // namespace harken::cpu
