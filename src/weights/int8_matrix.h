// The 8-bit form of a linear layer's weights, which every back end runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/numeric.h"

namespace harken {

// weight[o, i] = scales[o] * values[offset(o, i)], with values in [-127, 127].
//
// Values lie as [outputs / 16][inputs / 4][16][4]: the operand order of VNNI, AMX and NEON's dot
// products, so the CPU multiplies straight from a mapped file.
struct Int8Matrix {
  static constexpr int kPanel = 16;
  static constexpr int kGroup = 4;
  static constexpr int kInputMultiple = 128;
  static constexpr int kOutputMultiple = 128;  // padded with zero rows, so tiles need no tail

  int outputs = 0;
  int inputs = 0;                  // a multiple of kInputMultiple
  const int8_t* values = nullptr;  // [padded_outputs() * inputs], aligned to 64 bytes
  const float* scales = nullptr;   // [padded_outputs()]
  const int32_t* sums = nullptr;   // [padded_outputs()] of each row's values, for unsigned inputs
  std::shared_ptr<const void> owner;  // keeps the three arrays alive

  int padded_outputs() const { return round_up(outputs, kOutputMultiple); }

  size_t offset(int output, int input) const {
    return (static_cast<size_t>(output / kPanel) * inputs + input / kGroup * kGroup) * kPanel +
           output % kPanel * kGroup + input % kGroup;
  }
};

}  // namespace harken
