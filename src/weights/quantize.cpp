#include "weights/quantize.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/aligned.h"
#include "base/wide_vectors.h"
#include "weights/panel.h"

namespace harken {
namespace {

// Magnitudes order as their bits do, with NaN on top; and this loop vectorises.
float largest_magnitude(std::span<const float> row) {
  return with_wide_vectors([=] {
    int32_t peak = 0;
    for (const float value : row) peak = std::max(peak, std::bit_cast<int32_t>(value) & 0x7FFFFFFF);
    return std::bit_cast<float>(peak);
  });
}

// Returns the sum of the rounded values.
int32_t round_row(std::span<int8_t> rounded, std::span<const float> row, float factor) {
  constexpr float kShifter = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
  return with_wide_vectors([=] {
    int32_t sum = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      const int32_t steps =
          std::bit_cast<int32_t>(row[i] * factor + kShifter) - std::bit_cast<int32_t>(kShifter);
      rounded[i] = static_cast<int8_t>(steps);
      sum += steps;
    }
    return sum;
  });
}

// Keeps a dead channel from being blown up without bound.
void raise_small_values(std::vector<float>& sizes) {
  const float mean = std::reduce(sizes.begin(), sizes.end()) / static_cast<float>(sizes.size());
  for (float& size : sizes) size = std::max({size, mean * 1e-4F, 1e-20F});
}

}  // namespace

size_t quantized_bytes(const WeightRows& weights) {
  return Int8Matrix{.outputs = weights.outputs}.padded_outputs() *
         (weights.inputs + sizeof(float) + sizeof(int32_t));
}

Int8Matrix quantize(const WeightRows& weights, std::shared_ptr<void> memory) {
  if (!memory) memory = {allocate_aligned(quantized_bytes(weights)), free_aligned};
  auto* values = static_cast<int8_t*>(memory.get());
  Int8Matrix matrix{
      .outputs = weights.outputs, .inputs = weights.inputs, .owner = std::move(memory)};
  const size_t rows = matrix.padded_outputs();
  auto* scales = reinterpret_cast<float*>(values + rows * matrix.inputs);
  auto* sums = reinterpret_cast<int32_t*>(scales + rows);

  std::vector<float> row(matrix.inputs);
  constexpr int kPanel = Int8Matrix::kPanel;
  std::vector<int8_t> panel_rows(kPanel * row.size());
  for (int output = 0; output < rows; ++output) {
    const auto rounded = std::span(panel_rows).subspan(output % kPanel * row.size(), row.size());
    if (output < matrix.outputs) {
      weights.read(output, row);
    } else {
      std::ranges::fill(row, 0.0F);
    }
    scales[output] = largest_magnitude(row) / 127;
    if (std::isnormal(scales[output])) {
      sums[output] = round_row(rounded, row, 1 / scales[output]);
    } else {
      sums[output] = 0;
      std::ranges::fill(rounded, 0);
    }
    if (output % kPanel == kPanel - 1) {
      const int words = matrix.inputs / Int8Matrix::kGroup;
      write_to_panel(values + matrix.offset(output + 1 - kPanel, 0), panel_rows.data(), words,
                     kPanel, words);
    }
  }
  matrix.values = values;
  matrix.scales = scales;
  matrix.sums = sums;
  return matrix;
}

Int8Matrix quantize(std::span<const float> weights, int outputs) {
  const auto read = [weights](int output, std::span<float> row) {
    std::ranges::copy(weights.subspan(output * row.size(), row.size()), row.begin());
  };
  return quantize({outputs, static_cast<int>(weights.size() / outputs), read});
}

std::vector<float> balancing_factors(const WeightRows& weights, std::vector<float> input_powers) {
  constexpr int kSampledRows = 256;
  std::vector<float> column_powers(weights.inputs);
  std::vector<float> row(weights.inputs);
  for (int output = 0; output < weights.outputs; output += 1 + weights.outputs / kSampledRows) {
    weights.read(output, row);
    // Each row has a scale of its own, so only its proportions count.
    const float peak = largest_magnitude(row);
    if (!std::isnormal(peak)) continue;
    with_wide_vectors([row = std::span(row), powers = column_powers.data(), factor = 1 / peak] {
      for (size_t i = 0; i < row.size(); ++i) powers[i] += (row[i] * factor) * (row[i] * factor);
    });
  }
  raise_small_values(column_powers);
  raise_small_values(input_powers);

  std::vector<float> factors(weights.inputs);
  for (size_t i = 0; i < factors.size(); ++i) {
    factors[i] = std::sqrt(std::sqrt(input_powers[i] / column_powers[i]));
  }
  return factors;
}

}  // namespace harken
