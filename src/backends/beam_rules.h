// The search among a window's beams, written once for the host and the GPU.
//
// In a step, each running beam makes its Offers. plan_beams() takes the best of them all, the back
// end copies the hypotheses that the plan names, and extend_beam() appends their tokens.
#pragma once

#include "backends/hotword_steps.h"
#include "backends/token_rules.h"

namespace harken {

// One window's search. At first one beam is running, and the others are vacant.
struct Search {
  static constexpr int kMostBeams = 8;

  HotwordSteps hotwords;  // all zero for none

  // Zero at first.
  int32_t closed;         // how many hypotheses have reached their end or their limit
  int32_t leader_closed;  // one of them was the best of its step
  float best_score;
  int32_t unused;
  Hypothesis best;  // of the closed ones, by score per token; the result once no beam is running

  Hypothesis beams[kMostBeams];
};

struct Offer {
  int32_t id;
  float rank;  // token_rank() of the logit plus its hotword bonus
  float logit;
};

// A beam's best next tokens, by rank and then by id. One time is enough: its neighbours would
// fill the beams with the same words.
struct Offers {
  int32_t count;    // -1 if the logits are not finite
  float log_total;  // what a logit exceeds its log-probability by
  float base;       // added to a rank, gives a score that compares across beams
  Offer best[Search::kMostBeams + 1];
};

// What a token adds to the bonus of a hypothesis, and the state that it leads to.
HARKEN_PORTABLE HotwordStep hotword_bonus(const Search& search, const Hypothesis& hypothesis,
                                          int32_t id) {
  if (search.hotwords.states == nullptr) return {};
  return hotword_step(search.hotwords, hypothesis.hotword_state, id);
}

// Gathers the Offers of one beam from the ids that a back end shows it, in any order.
class Shortlist {
 public:
  HARKEN_PORTABLE Shortlist(const Search& search, const Hypothesis& hypothesis, int beams,
                            const float* logits, const Tally& others, const Tally& times)
      : search_(search), hypothesis_(hypothesis), room_(beams + 1) {
    // No bonus brings back what the model finds this much less likely than its first choice.
    constexpr float kReach = 12;
    const bool only_times = times_win(others, times);
    const Tally all = only_times ? times : merge(others, times);
    const bool is_sound = all.best_id >= 0 && others.mass + times.mass >= 0;
    offers.count = is_sound ? 0 : -1;
    offers.log_total = all.peak + logf(all.mass);
    offers.base = hypothesis.log_probability + hypothesis.bonus - offers.log_total;
    floor = is_sound && !only_times ? all.peak - kReach : INFINITY;
    if (is_sound && times.best_id >= 0 && (only_times || times.peak > floor)) {
      show(times.best_id, logits[times.best_id]);
    }
  }

  // Must be called for every allowed id below the times whose logit exceeds `floor`.
  HARKEN_PORTABLE void show(int32_t id, float logit) {
    const float bonus = hotword_bonus(search_, hypothesis_, id).bonus;
    const Offer offer = {id, token_rank(logit + bonus, id, hypothesis_), logit};
    int at = offers.count;
    for (; at > 0 && precedes(offer, offers.best[at - 1]); --at) {
      if (at < room_) offers.best[at] = offers.best[at - 1];
    }
    if (at < room_) offers.best[at] = offer;
    if (offers.count < room_) ++offers.count;
  }

  Offers offers = {};
  float floor;

 private:
  HARKEN_PORTABLE static bool precedes(const Offer& a, const Offer& b) {
    return a.rank > b.rank || (a.rank == b.rank && a.id < b.id);
  }

  const Search& search_;
  const Hypothesis& hypothesis_;
  int room_;
};

struct Pick {
  int32_t parent;  // -1 for no pick
  int32_t id;
  float log_probability;
};

// A beam that is a parent keeps its own best child, so no copy among the beams overwrites the
// source of another. The one to Search::best must come before them.
struct BeamPlan {
  Pick best;
  Pick beams[Search::kMostBeams];
};

HARKEN_PORTABLE void place_picks(BeamPlan& plan, Pick* picks, int count) {
  for (int i = 0; i < count; ++i) {
    Pick& own = plan.beams[picks[i].parent];
    if (own.parent >= 0) continue;
    own = picks[i];
    picks[i].parent = -1;
  }
  for (int i = 0, free = 0; i < count; ++i) {
    if (picks[i].parent < 0) continue;
    while (plan.beams[free].parent >= 0) ++free;
    plan.beams[free] = picks[i];
  }
}

// Idle beams have no offers. The search ends when as many hypotheses have closed as there are
// beams, but never while the likeliest is still being written.
HARKEN_PORTABLE BeamPlan plan_beams(Search& search, const Offers* offers, int beams,
                                    const TokenRules& rules) {
  BeamPlan plan = {};
  plan.best.parent = -1;
  for (Pick& pick : plan.beams) pick.parent = -1;
  for (int beam = 0; beam < beams; ++beam) {
    if (offers[beam].count >= 0) continue;
    plan.best = {beam, rules.end, NAN};
    return plan;
  }

  int taken[Search::kMostBeams] = {};
  Pick picks[Search::kMostBeams] = {};
  int count = 0;
  for (bool leads = true; count < beams; leads = false) {
    int parent = -1;
    float score = 0;
    for (int beam = 0; beam < beams; ++beam) {
      if (taken[beam] == offers[beam].count) continue;
      const float own = offers[beam].base + offers[beam].best[taken[beam]].rank;
      if (parent < 0 || own > score) parent = beam, score = own;
    }
    if (parent < 0) break;
    const Offer& offer = offers[parent].best[taken[parent]++];
    const Pick pick = {parent, offer.id, offer.logit - offers[parent].log_total};
    const int32_t length = search.beams[parent].count + 1;
    if (offer.id != rules.end && length < search.beams[parent].limit) {
      picks[count++] = pick;
      continue;
    }
    score /= static_cast<float>(length);
    if (search.closed++ == 0 || score > search.best_score)
      plan.best = pick, search.best_score = score;
    if (leads) search.leader_closed = 1;
    if (search.closed >= beams && search.leader_closed != 0) return plan;
  }
  place_picks(plan, picks, count);
  return plan;
}

// `hypothesis` is by now a copy of the pick's parent.
HARKEN_PORTABLE void extend_beam(const Search& search, Hypothesis& hypothesis, DecoderRow& row,
                                 const Pick& pick, const TokenRules& rules) {
  const HotwordStep step = hotword_bonus(search, hypothesis, pick.id);
  hypothesis.hotword_state = step.state;
  hypothesis.bonus += step.bonus;
  hypothesis.parent = pick.parent;
  append_token(hypothesis, row, pick.id, pick.log_probability, rules);
}

// Follows a plan once its copies are made.
HARKEN_PORTABLE void extend_beams(Search& search, DecoderRow* rows, int beams, const BeamPlan& plan,
                                  const TokenRules& rules) {
  int32_t position = DecoderRow::kIdle;  // all that run have the same
  for (int beam = 0; beam < beams; ++beam) {
    if (rows[beam].position != DecoderRow::kIdle) position = rows[beam].position;
  }
  if (position == DecoderRow::kIdle) return;
  DecoderRow spent = {};
  if (plan.best.parent >= 0) extend_beam(search, search.best, spent, plan.best, rules);
  for (int beam = 0; beam < beams; ++beam) {
    const Pick& pick = plan.beams[beam];
    if (pick.parent < 0) {
      search.beams[beam].status = Hypothesis::kVacant;
      rows[beam].position = DecoderRow::kIdle;
      continue;
    }
    rows[beam].position = position;
    rows[beam].source = pick.parent == beam ? nullptr : rows[pick.parent].text;
    extend_beam(search, search.beams[beam], rows[beam], pick, rules);
  }
}

// All of a step that follows the offers, for a back end that has one thread do it.
inline void advance_beams(Search& search, DecoderRow* rows, const Offers* offers, int beams,
                          const TokenRules& rules) {
  const BeamPlan plan = plan_beams(search, offers, beams, rules);
  if (plan.best.parent >= 0) search.best = search.beams[plan.best.parent];
  for (int beam = 0; beam < beams; ++beam) {
    if (plan.beams[beam].parent >= 0) search.beams[beam] = search.beams[plan.beams[beam].parent];
  }
  extend_beams(search, rows, beams, plan, rules);
}

static_assert(sizeof(Offers) == 120 &&
              sizeof(Search) == sizeof(HotwordSteps) + 16 + 9 * sizeof(Hypothesis));

}  // namespace harken
