#include "backends/cpu/tokens.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "backends/token_rules.h"

namespace harken::cpu {
namespace {

// The best logits of one row among those that have been shown, in any order.
class Ranking {
 public:
  // Ranks that no id fills keep id 0 and a logit of -infinity.
  Ranking() { std::ranges::fill(top_.logits, -INFINITY); }

  const TopTokens& top() const { return top_; }

  void show(int count, int id, float logit) {
    if (!beats(count - 1, id, logit)) return;
    int rank = count - 1;
    for (; rank > 0 && beats(rank - 1, id, logit); --rank) {
      top_.ids[rank] = top_.ids[rank - 1];
      top_.logits[rank] = top_.logits[rank - 1];
    }
    top_.ids[rank] = id;
    top_.logits[rank] = logit;
  }

  // `peak` is the largest of `logits`. Most parts of a row have none that matters.
  void show_part(const RowKernels& kernels, int count, const float* logits, Span ids, float peak) {
    const float& last = top_.logits[count - 1];
    if (peak < last) return;
    const auto floor = [&] { return std::nextafter(count == 1 ? peak : last, -INFINITY); };
    for (int i = 0; (i = kernels.find_above(logits, i, ids.length, floor())) < ids.length; ++i) {
      show(count, ids.start + i, logits[i]);
    }
  }

 private:
  // Of equal logits, the lower id is ahead.
  bool beats(int rank, int id, float logit) const {
    return logit > top_.logits[rank] || (logit == top_.logits[rank] && id < top_.ids[rank]);
  }

  TopTokens top_ = {};
};

// What the log-sum-exp needs of a run of one row's logits.
struct Part {
  float first_logit;
  float peak;
  float mass;  // Σ exp(logit - peak)
};

// One step of one hypothesis.
struct Choice {
  const RowKernels& kernels;
  const Hypothesis& hypothesis;
  const TokenRules& rules;
  const AllowedTokens allowed;
  const float* logits;
  float* kept;  // room for the logits, with -infinity for the banned ones

  Tally tally(int first, int end) const {
    while (first < end && !is_allowed(first, allowed, rules)) ++first;
    if (first >= end) return {};
    const int count = end - first;
    kernels.ban(kept + first, logits + first, count, rules.bans + first, allowed.ban_flags, true);
    if (allowed.banned_id >= 0) kept[allowed.banned_id] = -INFINITY;
    const float peak = kernels.largest(kept + first, count);
    Tally tally = {peak, kernels.sum_exp(kept + first, count, peak), -INFINITY, first};

    // The noise of token_rank() spans less than this, so ids further below the peak cannot win.
    constexpr float kNoiseSpan = 20;
    const float threshold = std::nextafter(peak - kNoiseSpan * hypothesis.temperature, -INFINITY);
    for (int id = first; (id = kernels.find_above(kept, id, end, threshold)) < end; ++id) {
      const float rank = token_rank(kept[id], id, hypothesis);
      if (rank > tally.best_rank) tally = {tally.peak, tally.mass, rank, id};
    }
    return tally;
  }

  Tally others() const { return tally(allowed.first_other, rules.first_time); }
  Tally times() const {
    return tally(std::max(allowed.first_time, rules.first_time),
                 std::min(allowed.time_end, rules.vocabulary));
  }
};

Choice begin_choice(const Machine& machine, const Hypothesis& hypothesis, const float* logits,
                    const TokenRules& rules, Workspace& workspace) {
  return {machine.kernels, hypothesis,
          rules,           allowed_tokens(hypothesis, rules),
          logits,          workspace.row.reserve<float>(rules.vocabulary)};
}

}  // namespace

void softmax(Machine& machine, Matrix out, Matrix logits, int first) {
  constexpr int kLogitsPerTask = 16384;
  const int grain = ceil_div(kLogitsPerTask, logits.columns);
  machine.run_ranges(out.rows, grain, [&](int begin, int end, Workspace& /*workspace*/) {
    for (int r = begin; r < end; ++r) {
      const float* row = logits.row<float>(r);
      const float peak = machine.kernels.largest(row, logits.columns);
      const float mass = machine.kernels.sum_exp(row, logits.columns, peak);
      for (int c = 0; c < out.columns; ++c) {
        out.row<float>(r)[c] = std::exp(row[first + c] - peak) / mass;
      }
    }
  });
}

void top_tokens(Machine& machine, TopTokens* out, Matrix in, const PanelLinear& head,
                const uint8_t* allowed, int count) {
  // A block's logits stay in its thread's cache. The width is fixed, and with it a row's rounding.
  constexpr int kPartWidth = 1024;
  const size_t per_row = ceil_div(head.outputs, kPartWidth);
  const size_t rows = in.rows;
  auto* parts = machine.shared.outputs.reserve<Part>(rows * per_row);
  auto* rankings = machine.shared.sums.reserve<Ranking>(machine.threads() * rows);
  std::uninitialized_default_construct_n(rankings, machine.threads() * rows);
  const RowKernels& kernels = machine.kernels;
  linear_in_parts(machine, in, head, kPartWidth, [&](Matrix block, int row, int id, int thread) {
    const int width = block.columns;
    for (int r = 0; r < block.rows; ++r) {
      float* logits = block.row<float>(r);
      Part& part = parts[(row + r) * per_row + id / kPartWidth];
      part.first_logit = logits[0];
      if (allowed != nullptr) kernels.ban(logits, logits, width, allowed + id, 0xFF, false);
      // A part that is all banned has no mass, and one with a NaN must pass it on.
      part.peak = std::max(std::numeric_limits<float>::lowest(), kernels.largest(logits, width));
      part.mass = kernels.sum_exp(logits, width, part.peak);
      rankings[thread * rows + row + r].show_part(kernels, count, logits, {id, width}, part.peak);
    }
  });
  machine.run_ranges(in.rows, 16, [&](int first, int end, Workspace& /*workspace*/) {
    for (int r = first; r < end; ++r) {
      for (int thread = 1; thread < machine.threads(); ++thread) {
        const TopTokens& other = rankings[thread * rows + r].top();
        for (int i = 0; i < count; ++i) rankings[r].show(count, other.ids[i], other.logits[i]);
      }
      TopTokens& top = out[r] = rankings[r].top();
      float mass = 0;
      for (const Part& part : std::span(parts + r * per_row, per_row)) {
        mass += part.mass * std::exp(part.peak - top.logits[0]);
      }
      top.blank_logit = parts[r * per_row].first_logit;
      top.log_sum_exp = top.logits[0] + std::log(mass);
    }
  });
}

void choose_tokens(Machine& machine, Hypothesis* hypotheses, DecoderRow* rows, Matrix logits,
                   const TokenRules& rules) {
  machine.run(logits.rows, [&](int r, Workspace& workspace) {
    if (rows[r].position == DecoderRow::kIdle) return;
    const Choice choice =
        begin_choice(machine, hypotheses[r], logits.row<float>(r), rules, workspace);
    take_token(hypotheses[r], rows[r], choice.logits, choice.others(), choice.times(), rules);
  });
}

void search_tokens(Machine& machine, Search* searches, DecoderRow* rows, int beams, Matrix logits,
                   const TokenRules& rules) {
  auto* offers = machine.shared.outputs.reserve<Offers>(logits.rows);
  machine.run(logits.rows, [&](int r, Workspace& workspace) {
    offers[r] = {};
    if (rows[r].position == DecoderRow::kIdle) return;
    const Search& search = searches[r / beams];
    const float* row = logits.row<float>(r);
    const Choice choice = begin_choice(machine, search.beams[r % beams], row, rules, workspace);
    Shortlist list(search, choice.hypothesis, beams, row, choice.others(), choice.times());
    const int end = rules.first_time;
    for (int id = 0; (id = machine.kernels.find_above(row, id, end, list.floor)) < end; ++id) {
      if (is_allowed(id, choice.allowed, rules)) list.show(id, row[id]);
    }
    offers[r] = list.offers;
  });
  for (int first = 0; first < logits.rows; first += beams) {
    advance_beams(searches[first / beams], rows + first, offers + first, beams, rules);
  }
}

}  // namespace harken::cpu
