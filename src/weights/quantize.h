// Rounding weights to 8 bits.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "weights/int8_matrix.h"

namespace harken {

// A matrix that is read a row at a time, so that it is never all in memory as floats.
struct WeightRows {
  int outputs = 0;
  int inputs = 0;
  std::function<void(int output, std::span<float> row)> read;
};

size_t quantized_bytes(const WeightRows& weights);

// A row that is not finite gets a scale that is not, so it spoils its output rather than hiding.
// `memory` is null, or has quantized_bytes() to write the result to.
Int8Matrix quantize(const WeightRows& weights, std::shared_ptr<void> memory = nullptr);
Int8Matrix quantize(std::span<const float> weights, int outputs);

// One scale for a whole row serves badly when a few channels are far larger than the rest, in the
// weights or in their input. Multiplying the weights' columns by these factors, and dividing the
// input's channels by them, leaves the product as it was and makes both equally uneven.
// `input_powers` are the mean squares that the channels are expected to have.
std::vector<float> balancing_factors(const WeightRows& weights, std::vector<float> input_powers);

}  // namespace harken
