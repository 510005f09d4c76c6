// Continuous integrate-and-fire: each row of the encoder has a weight, and each whole unit of their
// running sum makes one token.
#pragma once

#include <span>
#include <vector>

#include "backends/device_data.h"

namespace harken {

// The rows that make each token of a batch, for Ops::mix_rows.
struct TokenMixes {
  std::vector<RowMix> mixes;
  std::vector<float> weights;

  // Adds a clip's tokens, and returns their count. `alphas` has the weights, from 0 to 1, of its
  // rows from `first_row` on, and then that of the tail, which is a row of zeros.
  int add(std::span<const float> alphas, int first_row);
};

struct RowRange {
  double start;
  double end;
};

// An estimate of where each of `count` tokens is spoken, since this model has no head for
// times. The ranges are in order, and the first may start a little before the rows.
std::vector<RowRange> locate_tokens(std::span<const float> alphas, int count);

}  // namespace harken
