#include "models/paraformer/cif.h"

#include <algorithm>
#include <functional>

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

// FunASR's routine, with two changes. It scales the weights to a whole sum, which makes times drift
// late along a clip, and it gives a pause to the token before, which hides it from subtitles.
std::vector<RowRange> locate_tokens(std::span<const float> alphas, int count) {
  constexpr double kDelay = 1.5;
  constexpr int kLongestToken = 12;
  constexpr int kUsualToken = 4;
  constexpr int kShortestPause = 4;
  constexpr float kFaint = 0.02F;
  // Weights are faint in a pause, so a sum that falls just short would wait until after it.
  constexpr double kNearlyFired = 0.8;

  // A token begins where it fires, and the firing of </s>, or else the end, closes the last.
  const int rows = static_cast<int>(alphas.size());
  std::vector<int> fires;
  double held = 0;
  for (int row = 0; row < rows; ++row) {
    for (held += alphas[row]; held >= kNearlyFired; held -= 1) fires.push_back(row);
  }
  fires.resize(count + 1, rows);

  std::vector<RowRange> ranges(count);
  for (int i = 0; i < count; ++i) {
    const auto next = alphas.begin() + fires[i + 1];
    const auto pause =
        std::search_n(alphas.begin() + fires[i], next, kShortestPause, kFaint, std::less());
    const int length =
        std::max(static_cast<int>(pause - alphas.begin()) - fires[i] + 1, kUsualToken);
    ranges[i] = {fires[i] - kDelay,
                 std::min(fires[i + 1], fires[i] + std::min(length, kLongestToken)) - kDelay};
  }
  return ranges;
}

}  // namespace harken
