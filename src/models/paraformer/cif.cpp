#include "models/paraformer/cif.h"

#include <algorithm>
#include <numeric>

namespace harken {

int TokenMixes::add(std::span<const float> alphas, int first_row) {
  // Summed in double and rounded to float, as in the official code.
  std::vector<float> sums = {0};
  double total = 0;
  for (const float alpha : alphas) sums.push_back(static_cast<float>(total += alpha));

  const int rows = static_cast<int>(alphas.size()) - 1;
  const int count = static_cast<int>(sums.back());
  int first = 0;
  for (int token = 0; token < count; ++token) {
    const auto low = static_cast<float>(token);
    while (sums[first + 1] <= low) ++first;
    RowMix mix = {first_row + first, 0, static_cast<int32_t>(weights.size())};
    for (int row = first; row < rows && sums[row] < low + 1; ++row, ++mix.count) {
      weights.push_back(std::min(sums[row + 1], low + 1) - std::max(sums[row], low));
    }
    mixes.push_back(mix);
  }
  return count;
}

std::vector<RowRange> locate_tokens(std::span<const float> alphas, int count) {
  constexpr double kThreshold = 0.9999;
  constexpr double kDelay = 1.5;
  constexpr double kLongestToken = 12;
  constexpr double kShortestPause = 5;

  // A token begins where it fires, and the scale adds a firing for the last one's end.
  const double scale = (count + 1) / std::accumulate(alphas.begin(), alphas.end(), 0.0);
  std::vector<double> fires;
  double held = 0;
  for (size_t row = 0; row < alphas.size(); ++row) {
    for (held += scale * alphas[row]; held >= kThreshold; held -= kThreshold) {
      fires.push_back(static_cast<double>(row) - kDelay);
    }
  }

  std::vector<RowRange> ranges(count);
  for (int i = 0; i < count; ++i) {
    ranges[i] = {fires[i], std::min(fires[i + 1], fires[i] + kLongestToken)};
  }
  if (count > 0 && ranges.back().end == fires[count]) {
    const auto length = static_cast<double>(alphas.size());
    ranges.back().end =
        length - fires[count] > kShortestPause ? (length + fires[count]) / 2 : length;
  }
  return ranges;
}

}  // namespace harken
