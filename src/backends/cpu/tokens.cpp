#include "backends/cpu/tokens.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/token_rules.h"

namespace harken::cpu {
namespace {

// Of equal logits, the one that came first stays ahead.
void insert(TopTokens& top, int count, int id, float logit) {
  int rank = count - 1;
  for (; rank > 0 && logit > top.logits[rank - 1]; --rank) {
    top.ids[rank] = top.ids[rank - 1];
    top.logits[rank] = top.logits[rank - 1];
  }
  top.ids[rank] = id;
  top.logits[rank] = logit;
}

// Ranks that no id fills keep id 0 and a logit of -infinity.
TopTokens no_tokens() {
  TopTokens top = {};
  std::ranges::fill(top.logits, -INFINITY);
  return top;
}

// What is kept of one row's logits for a run of ids.
struct Part {
  TopTokens top;
  float mass;  // Σ exp(logit - the best)
};

Part read_part(const RowKernels& kernels, float* logits, Span ids, const uint8_t* allowed,
               int count) {
  TopTokens top = no_tokens();
  top.blank_logit = logits[0];
  if (allowed != nullptr) kernels.ban(logits, logits, ids.length, allowed + ids.start, 0xFF, false);
  // A part that is all banned has no mass, and one with a NaN must pass it on.
  const float peak =
      std::max(std::numeric_limits<float>::lowest(), kernels.largest(logits, ids.length));
  // Each of `count` slices has a logit that reaches this, so none below it is among the best.
  const int width = ids.length / count;
  float reached = width > 0 ? peak : -INFINITY;
  for (int slice = 0; count > 1 && width > 0 && slice < count; ++slice) {
    reached = std::min(reached, kernels.largest(logits + slice * width, width));
  }
  const float floor = std::nextafter(reached, -INFINITY);
  for (int i = 0; (i = kernels.find_above(logits, i, ids.length,
                                          std::max(floor, top.logits[count - 1]))) < ids.length;
       ++i) {
    insert(top, count, ids.start + i, logits[i]);
  }
  return {top, kernels.sum_exp(logits, ids.length, peak)};
}

TopTokens merge(std::span<const Part> parts, int count) {
  TopTokens top = no_tokens();
  top.blank_logit = parts[0].top.blank_logit;
  for (const Part& part : parts) {
    for (int rank = 0; rank < count && part.top.logits[rank] > top.logits[count - 1]; ++rank) {
      insert(top, count, part.top.ids[rank], part.top.logits[rank]);
    }
  }
  float mass = 0;
  for (const Part& part : parts) mass += part.mass * std::exp(part.top.logits[0] - top.logits[0]);
  top.log_sum_exp = top.logits[0] + std::log(mass);
  return top;
}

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
  auto* parts = machine.shared.outputs.reserve<Part>(in.rows * per_row);
  linear_in_parts(machine, in, head, kPartWidth, [&](Matrix logits, int row, int column) {
    for (int r = 0; r < logits.rows; ++r) {
      parts[(row + r) * per_row + column / kPartWidth] = read_part(
          machine.kernels, logits.row<float>(r), {column, logits.columns}, allowed, count);
    }
  });
  machine.run_ranges(in.rows, 16, [&](int first, int end, Workspace& /*workspace*/) {
    for (int r = first; r < end; ++r) out[r] = merge({parts + r * per_row, per_row}, count);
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
