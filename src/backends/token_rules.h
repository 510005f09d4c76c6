// Whisper's rules for the next token, written once for the host and the GPU.
//
// A back end scans a row of logits into two Tallies, one of the allowed ids below the times and
// one of the allowed times, in whatever order suits it, and hands them to take_token().
#pragma once

#include <cmath>
#include <cstdint>

#include "backends/device_data.h"

namespace harken {

// Allowed are the ids in [first_other, rules.first_time) and in [first_time, time_end), except
// `banned_id` and those whose TokenRules::bans share a bit with `ban_flags`.
struct AllowedTokens {
  int32_t first_other;
  int32_t first_time;
  int32_t time_end;
  int32_t banned_id;  // -1 for none
  int32_t ban_flags;
};

HARKEN_PORTABLE AllowedTokens allowed_tokens(const Hypothesis& hypothesis,
                                             const TokenRules& rules) {
  constexpr int32_t kOpeningTimes = 51;  // the first segment starts within one second
  const int32_t count = hypothesis.count;
  AllowedTokens allowed = {0, rules.vocabulary, rules.vocabulary,
                           hypothesis.may_end != 0 ? -1 : rules.end,
                           TokenRules::kNever | (count == 0 ? TokenRules::kNotFirst : 0)};
  if (rules.with_times == 0) return allowed;

  if (count == 0) {
    allowed.first_other = allowed.first_time = rules.first_time;
    allowed.time_end = rules.first_time + kOpeningTimes;
  } else if (hypothesis.tokens[count - 1] < rules.first_time) {
    allowed.first_time = hypothesis.latest_time + 1;
  } else if (count >= 2 && hypothesis.tokens[count - 2] < rules.first_time) {
    allowed.first_other = rules.end;  // a segment closed: end, or open the next
    allowed.first_time = hypothesis.latest_time;
  }
  return allowed;
}

// `bans` is rules.bans[id].
HARKEN_PORTABLE bool is_allowed(int32_t id, uint8_t bans, const AllowedTokens& allowed,
                                const TokenRules& rules) {
  const bool in_range = id < rules.first_time ? id >= allowed.first_other
                                              : id >= allowed.first_time && id < allowed.time_end;
  return in_range && id != allowed.banned_id && (bans & allowed.ban_flags) == 0;
}

HARKEN_PORTABLE bool is_allowed(int32_t id, const AllowedTokens& allowed, const TokenRules& rules) {
  return is_allowed(id, rules.bans[id], allowed, rules);
}

// The id with the highest rank is taken. Gumbel noise makes that a draw from the softmax; it
// depends on the seed, the step and the id alone, never on the batch.
HARKEN_PORTABLE float token_rank(float logit, int32_t id, const Hypothesis& hypothesis) {
  if (hypothesis.temperature == 0) return logit;
  uint32_t hash = hypothesis.seed * 0x9E3779B1U + static_cast<uint32_t>(hypothesis.count);
  for (int round = 0; round < 2; ++round) {
    hash = (hash ^ (hash >> 16)) * 0x85EBCA6BU;
    hash = (hash ^ (hash >> 13)) * 0xC2B2AE35U;
    hash ^= (hash >> 16) ^ (round == 0 ? static_cast<uint32_t>(id) : 0);
  }
  const float uniform = (static_cast<float>(hash >> 9) + 0.5F) * 0x1p-23F;
  return logit / hypothesis.temperature - logf(-logf(uniform));
}

// A summary of some ids' logits. The default stands for no ids.
struct Tally {
  float peak = -INFINITY;  // the highest logit
  float mass = 0;          // the sum of exp(logit - peak); NaN if a logit is NaN
  float best_rank = -INFINITY;
  int32_t best_id = -1;  // of equal ranks, the lowest
};

HARKEN_PORTABLE Tally merge(const Tally& a, const Tally& b) {
  if (a.best_id < 0 || b.best_id < 0) return a.best_id < 0 ? b : a;
  const bool b_wins =
      b.best_rank > a.best_rank || (b.best_rank == a.best_rank && b.best_id < a.best_id);
  const float peak = fmaxf(a.peak, b.peak);
  return {peak, a.mass * expf(a.peak - peak) + b.mass * expf(b.peak - peak),
          b_wins ? b.best_rank : a.best_rank, b_wins ? b.best_id : a.best_id};
}

// The ids that the next token comes from: only the times, if together they beat every other id.
HARKEN_PORTABLE bool times_win(const Tally& others, const Tally& times) {
  return times.best_id >= 0 && times.peak + logf(times.mass) > others.peak;
}

// Makes `row` the next step's input, or idle if `id` was the last token.
HARKEN_PORTABLE void append_token(Hypothesis& hypothesis, DecoderRow& row, int32_t id,
                                  float log_probability, const TokenRules& rules) {
  if (!(log_probability > -INFINITY)) {
    hypothesis.status = Hypothesis::kNonFinite;
  } else if (id == rules.end) {
    hypothesis.status = Hypothesis::kEnded;
  } else {
    hypothesis.tokens[hypothesis.count] = id;
    hypothesis.log_probabilities[hypothesis.count] = log_probability;
    if (id >= rules.first_time) hypothesis.latest_time = id;
    if (++hypothesis.count == hypothesis.limit) hypothesis.status = Hypothesis::kFull;
  }
  hypothesis.log_probability += log_probability;
  row.token = id;
  row.position = hypothesis.status == Hypothesis::kRunning ? row.position + 1 : DecoderRow::kIdle;
}

HARKEN_PORTABLE void take_token(Hypothesis& hypothesis, DecoderRow& row, const float* logits,
                                const Tally& others, const Tally& times, const TokenRules& rules) {
  const Tally tally = times_win(others, times) ? times : merge(others, times);
  const int32_t id = tally.best_id;
  const bool is_sound = id >= 0 && others.mass + times.mass >= 0;
  append_token(hypothesis, row, id, is_sound ? logits[id] - tally.peak - logf(tally.mass) : NAN,
               rules);
}

}  // namespace harken
