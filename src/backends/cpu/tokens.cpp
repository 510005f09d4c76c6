#include "backends/cpu/tokens.h"

#include <algorithm>
#include <cmath>

#include "backends/token_rules.h"

namespace harken::cpu {
namespace {

// Ranks that no id fills keep id 0 and a logit of -infinity.
void keep_best(const RowKernels& kernels, TopTokens& top, const float* logits, int size,
               int count) {
  std::fill_n(top.ids, TopTokens::kCapacity, 0);
  std::fill_n(top.logits, TopTokens::kCapacity, -INFINITY);
  for (int id = 0; (id = kernels.find_above(logits, id, size, top.logits[count - 1])) < size;
       ++id) {
    int rank = count - 1;
    for (; rank > 0 && logits[id] > top.logits[rank - 1]; --rank) {
      top.ids[rank] = top.ids[rank - 1];
      top.logits[rank] = top.logits[rank - 1];
    }
    top.ids[rank] = id;
    top.logits[rank] = logits[id];
  }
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
};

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
  // SenseVoice's logits for this many rows take 6 MB, and so stay in the last cache.
  constexpr int kMostRows = 60;
  const RowKernels& kernels = machine.kernels;
  for (int first = 0, rows = 0; first < in.rows; first += rows) {
    const int rows_left = in.rows - first;
    rows = ceil_div(rows_left, ceil_div(rows_left, kMostRows));
    const Matrix logits = machine.shared.outputs.matrix(rows, head.outputs);
    linear(machine, logits, in.slice_rows(first, rows), nullptr, head, {});
    machine.run(rows, [&](int r, Workspace& /*workspace*/) {
      auto* row = logits.row<float>(r);
      TopTokens& top = out[first + r];
      top.blank_logit = row[0];
      if (allowed != nullptr) kernels.ban(row, row, head.outputs, allowed, 0xFF, false);
      keep_best(kernels, top, row, head.outputs, count);
      top.log_sum_exp = top.logits[0] + std::log(kernels.sum_exp(row, head.outputs, top.logits[0]));
    });
  }
}

void choose_tokens(Machine& machine, Hypothesis* hypotheses, DecoderRow* rows, Matrix logits,
                   const TokenRules& rules) {
  machine.run(logits.rows, [&](int r, Workspace& workspace) {
    if (rows[r].position == DecoderRow::kIdle) return;
    const Choice choice = {machine.kernels,
                           hypotheses[r],
                           rules,
                           allowed_tokens(hypotheses[r], rules),
                           logits.row<float>(r),
                           workspace.row.reserve<float>(rules.vocabulary)};
    const AllowedTokens& allowed = choice.allowed;
    const Tally others = choice.tally(allowed.first_other, rules.first_time);
    const Tally times = choice.tally(std::max(allowed.first_time, rules.first_time),
                                     std::min(allowed.time_end, rules.vocabulary));
    take_token(hypotheses[r], rows[r], choice.logits, others, times, rules);
  });
}

}  // namespace harken::cpu
