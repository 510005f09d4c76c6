// The double-precision arithmetic that the reference's operations share.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "backends/ops.h"

namespace harken::reference {

using Vector = std::vector<double>;

struct PlainLinear : Linear {
  std::vector<float> weights;  // [outputs, inputs]
  std::vector<float> bias;
  bool rounds_input = false;

  Vector apply(Vector x) const {
    if (rounds_input) {
      double peak = 0;
      for (const double value : x) peak = std::max(peak, std::abs(value));
      const double step = peak > 0 ? peak / 127 : 1;
      for (double& value : x) value = std::nearbyint(value / step) * step;
    }
    Vector y(outputs);
    for (size_t o = 0; o < y.size(); ++o) {
      y[o] = std::inner_product(x.begin(), x.end(), &weights[o * inputs],
                                bias.empty() ? 0.0 : double{bias[o]});
    }
    return y;
  }
};

inline const PlainLinear& plain(const Linear& linear) {
  return static_cast<const PlainLinear&>(linear);
}

inline Vector read(Matrix matrix, int row) {
  return {matrix.row<float>(row), matrix.row<float>(row) + matrix.columns};
}

inline void write(Matrix matrix, int row, const Vector& values, bool accumulate = false) {
  float* out = matrix.row<float>(row);
  for (int c = 0; c < matrix.columns; ++c) {
    out[c] = static_cast<float>(accumulate ? out[c] + values[c] : values[c]);
  }
}

inline double log_sum_exp(const Vector& x) {
  const double peak = *std::max_element(x.begin(), x.end());
  double mass = 0;
  for (const double value : x) mass += std::exp(value - peak);
  return peak + std::log(mass);
}

// One query row against every row of k and v.
inline Vector attend(const Vector& query, Matrix k, Matrix v, int head_width) {
  Vector mixed(query.size());
  Vector scores(k.rows);
  for (size_t head = 0; head < query.size(); head += head_width) {
    const double* q = &query[head];
    for (int t = 0; t < k.rows; ++t) {
      scores[t] = std::inner_product(q, q + head_width, k.row<float>(t) + head, 0.0) /
                  std::sqrt(head_width);
    }
    const double total = log_sum_exp(scores);
    for (int t = 0; t < k.rows; ++t) {
      const double weight = std::exp(scores[t] - total);
      for (size_t c = head; c < head + head_width; ++c) mixed[c] += weight * v.row<float>(t)[c];
    }
  }
  return mixed;
}

}  // namespace harken::reference
