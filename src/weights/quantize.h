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

// A row that is not finite gets a scale that is not, so it spoils its output rather than hiding.
Int8Matrix quantize(const WeightRows& weights);
Int8Matrix quantize(std::span<const float> weights, int outputs);

// One scale for a whole row serves badly when a few of its channels are far larger than the rest,
// in the weights or in the input. This moves size between a layer norm's channels and the columns
// of the linear layer that reads them until both are equally uneven. It changes `gain` and `bias`
// and returns the matching weights; in exact arithmetic their product is unchanged.
WeightRows balance(std::span<float> gain, std::span<float> bias, const WeightRows& weights);

}  // namespace harken
