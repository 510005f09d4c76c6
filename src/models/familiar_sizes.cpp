#include "models/familiar_sizes.h"

#include <algorithm>
#include <bit>
#include <climits>

namespace harken {

BatchSizes FamiliarSizes::fit(BatchSizes wanted) {
  constexpr size_t kMostRemembered = 24;
  constexpr size_t kFewestThatVary = 6;
  if (wanted.clips == 1) return wanted;
  // Steady work keeps its exact sizes. Only rows cost much: an empty clip's blocks end at once.
  const bool varies = known_.size() >= kFewestThatVary;
  const BatchSizes most =
      varies ? BatchSizes{4 * wanted.clips, wanted.rows + wanted.rows / 8, 4 * wanted.longest}
             : wanted;
  const auto is_within = [](const BatchSizes& a, const BatchSizes& b) {
    return a.clips <= b.clips && a.rows <= b.rows && a.longest <= b.longest;
  };
  const auto cost = [&](const BatchSizes& sizes) {
    return is_within(wanted, sizes) && is_within(sizes, most) ? sizes.rows : INT_MAX;
  };
  const auto best = std::ranges::min_element(known_, {}, cost);
  if (best != known_.end() && cost(*best) != INT_MAX) {
    wanted = *best;
    known_.erase(best);
  } else if (varies) {
    wanted.clips = static_cast<int>(std::bit_ceil(static_cast<unsigned>(wanted.clips)));
    if (known_.size() == kMostRemembered) known_.erase(known_.begin());
  }
  return known_.emplace_back(wanted);
}

}  // namespace harken
