// A prefix beam search that scores a prefix by its best alignment rather than by the sum of all.
// That keeps the greedy text wherever no hotword applies, and leaves an alignment for word times.
// Prefixes that end in the same state and id have the same future, so only the best is kept.
#include "text/ctc_search.h"

#include <algorithm>
#include <functional>

namespace harken {
namespace {

constexpr size_t kBeams = 16;
constexpr int kBlank = 0;

struct Prefix {
  float score;  // against the greedy path, with the bonuses
  int32_t state;
  int32_t id;      // of its last row
  int32_t parent;  // in the row before
};
using Beam = std::vector<Prefix>;

// What a prefix would score if the text ended with it.
float settled(const Prefix& prefix, const HotwordTable& hotwords) {
  return prefix.score + hotwords.states[prefix.state].if_apart;
}

// The first prefix of `beam` has the best settled score.
Beam extend(const Beam& beam, const TopTokens& row, const HotwordTable& table, bool is_ctc) {
  const HotwordSteps hotwords = table.steps();
  // No hotword could make up for more. Most rows are so sure that this leaves one candidate.
  const float floor = settled(beam.front(), table) - table.most_bonus;
  Beam next;
  const auto offer = [&](int32_t id, float logit) {
    for (int32_t parent = 0; parent < beam.size(); ++parent) {
      const Prefix& from = beam[parent];
      const float score = from.score + (logit - row.logits[0]);
      const bool leads = parent == 0 && id == row.ids[0];
      if (!leads && !(score + hotwords.states[from.state].if_joined >= floor)) continue;
      const HotwordStep step = is_ctc && (id == kBlank || id == from.id)
                                   ? HotwordStep{from.state, 0}
                                   : hotword_step(hotwords, from.state, id);
      const Prefix prefix = {score + step.bonus, step.state, id, parent};
      auto twin = next.rbegin();
      while (twin != next.rend() && twin->id == id && twin->state != prefix.state) ++twin;
      if (twin == next.rend() || twin->id != id) {
        next.push_back(prefix);
      } else if (prefix.score > twin->score) {
        *twin = prefix;
      }
    }
  };
  for (int i = 0; i < TopTokens::kCapacity; ++i) {
    if (!is_ctc || row.ids[i] != kBlank) offer(row.ids[i], row.logits[i]);
  }
  if (is_ctc) offer(kBlank, row.blank_logit);
  return next;
}

std::vector<int> search(std::span<const TopTokens> rows, const HotwordTable& hotwords,
                        bool is_ctc) {
  const auto settled_score = [&](const Prefix& prefix) { return settled(prefix, hotwords); };
  std::vector<Beam> beams = {{{.id = kBlank}}};
  for (const TopTokens& row : rows) {
    Beam beam = extend(beams.back(), row, hotwords, is_ctc);
    // Unfinished matches may not crowd out the prefix that leads without them.
    std::iter_swap(beam.begin(), std::ranges::max_element(beam, {}, settled_score));
    const auto kept = beam.begin() + static_cast<ptrdiff_t>(std::min(beam.size(), kBeams));
    std::ranges::partial_sort(beam.begin() + 1, kept, beam.end(), std::greater(), &Prefix::score);
    beams.emplace_back(beam.begin(), kept);
  }

  std::vector<int> path(rows.size());
  int32_t index = 0;
  for (size_t row = rows.size(); row > 0; --row) {
    path[row - 1] = beams[row][index].id;
    index = beams[row][index].parent;
  }
  return path;
}

}  // namespace

std::vector<int> search_ctc(std::span<const TopTokens> rows, const HotwordTable& hotwords) {
  return search(rows, hotwords, true);
}

std::vector<int> search_rows(std::span<const TopTokens> rows, const HotwordTable& hotwords) {
  return search(rows, hotwords, false);
}

}  // namespace harken
