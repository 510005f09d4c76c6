// Choosing tokens: each row's logits are tallied by many blocks, and the last to end goes on.
#pragma once

#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/decoder_arguments.h"

namespace harken::cuda {

// Bits that are ordered as the numbers are.
__device__ inline uint32_t rising_bits(float x) {
  const uint32_t bits = __float_as_uint(x);
  return (bits >> 31) != 0 ? ~bits : bits | 1U << 31;
}

__device__ inline float from_rising_bits(uint32_t bits) {
  return __uint_as_float((bits >> 31) != 0 ? bits ^ 1U << 31 : ~bits);
}

// merge() of all a warp's tallies, with one exponential in place of ten. Every lane gets it.
__device__ inline Tally merge_lanes(const Tally& mine) {
  const bool has_ids = mine.best_id >= 0;
  const uint32_t rank = has_ids ? rising_bits(mine.best_rank) : 0;
  const uint32_t best = warp_max(rank);
  const auto id =
      static_cast<int32_t>(~warp_max(rank == best ? ~static_cast<uint32_t>(mine.best_id) : 0));
  const float peak = from_rising_bits(warp_max(rising_bits(mine.peak)));
  const float mass = has_ids ? mine.mass * fast_exp2((mine.peak - peak) * kLog2E) : 0;
  return {peak, across_lanes(mass, Sum()), id < 0 ? -INFINITY : from_rising_bits(best), id};
}

__device__ inline int blocks_below_times(const TokenRules& rules) {
  return (rules.first_time + kIdsPerBlock - 1) / kIdsPerBlock;
}

// Leaves a Tally of this block's ids. True in the one block that may then read all of its row's.
//   grid  [rows, blocks]: enough blocks for the ids below the times, then enough for the times
__device__ inline bool tally_block(const ChooseArguments& args, const Hypothesis& hypothesis) {
  constexpr int kIds = kIdsPerBlock / kBlock;
  __shared__ __align__(16) uint8_t storage[kBlockWarps * sizeof(Tally)];
  auto* const warps = reinterpret_cast<Tally*>(storage);
  const TokenRules& rules = args.rules;
  const float* logits = row_of<float>(args.logits, blockIdx.x);
  const int other_blocks = blocks_below_times(rules);
  const int block = blockIdx.y;
  const bool times = block >= other_blocks;
  const int end = times ? rules.vocabulary : rules.first_time;
  const int first =
      (times ? rules.first_time + (block - other_blocks) * kIdsPerBlock : block * kIdsPerBlock) +
      threadIdx.x;
  uint8_t bans[kIds];
#pragma unroll
  for (int i = 0; i < kIds; ++i) bans[i] = rules.bans[min(first + i * kBlock, end - 1)];
  await_inputs();
  float values[kIds];
#pragma unroll
  for (int i = 0; i < kIds; ++i) {
    values[i] = logits[min(first + i * kBlock, end - 1)];
  }
  const bool samples = hypothesis.temperature != 0;
  if (args.rows[blockIdx.x].position == DecoderRow::kIdle) return false;

  const AllowedTokens allowed = allowed_tokens(hypothesis, rules);
  bool wanted[kIds];
#pragma unroll
  for (int i = 0; i < kIds; ++i) {
    const int id = first + i * kBlock;
    wanted[i] = id < end && is_allowed(id, bans[i], allowed, rules);
  }
  Tally tally;
#pragma unroll
  for (int i = 0; i < kIds; ++i) {
    // A peak of minus infinity would make NaN of the mass.
    if (wanted[i]) tally.peak = fmaxf(tally.peak, fmaxf(values[i], -FLT_MAX));
  }
#pragma unroll
  for (int i = 0; i < kIds; ++i) {
    if (wanted[i]) tally.mass += fast_exp2((values[i] - tally.peak) * kLog2E);
  }
  if (samples) {
#pragma unroll
    for (int i = 0; i < kIds; ++i)
      values[i] = token_rank(values[i], first + i * kBlock, hypothesis);
  }
#pragma unroll
  for (int i = 0; i < kIds; ++i) {
    if (wanted[i] && (tally.best_id < 0 || values[i] > tally.best_rank))
      tally.best_rank = values[i], tally.best_id = first + i * kBlock;
  }
  tally = merge_lanes(tally);
  if (lane_index() == 0) warps[warp_index()] = tally;
  __syncthreads();
  if (warp_index() == 0) {
    tally = merge_lanes(lane_index() < kBlockWarps ? warps[lane_index()] : Tally());
    if (lane_index() == 0) args.partials[blockIdx.x * gridDim.y + block] = tally;
  }
  return arrives_last(args.arrivals + blockIdx.x, gridDim.y);
}

struct RowTallies {
  Tally others;
  Tally times;
};

// Every lane gets the result.
__device__ inline RowTallies merge_blocks(const ChooseArguments& args) {
  const int border = blocks_below_times(args.rules);
  RowTallies mine;
#pragma unroll 1
  for (int i = lane_index(); i < gridDim.y; i += kWarp) {
    const Tally tally = args.partials[blockIdx.x * gridDim.y + i];
    if (i < border) mine.others = merge(mine.others, tally);
    if (i >= border) mine.times = merge(mine.times, tally);
  }
  return {merge_lanes(mine.others), merge_lanes(mine.times)};
}

// Extends each hypothesis by a token. The grid is tally_block()'s.
__device__ inline void choose_tokens(const ChooseArguments& args) {
  Hypothesis& hypothesis = args.hypotheses[blockIdx.x];
  if (!tally_block(args, hypothesis) || warp_index() != 0) return;
  const auto [others, times] = merge_blocks(args);
  if (lane_index() == 0) {
    take_token(hypothesis, args.rows[blockIdx.x], row_of<float>(args.logits, blockIdx.x), others,
               times, args.rules);
  }
}

// Greater for the offer that comes first, and never zero.
__device__ inline uint64_t precedence(const Offer& offer) {
  return static_cast<uint64_t>(rising_bits(offer.rank)) << 32 | ~static_cast<uint32_t>(offer.id);
}

// Makes each running beam's Offers. The grid is tally_block()'s. In the last block each thread
// keeps a Shortlist, from the runs of ids whose peaks are high enough, and then they are merged.
__device__ inline void offer_tokens(const SearchArguments& args) {
  constexpr int kIds = kIdsPerBlock / kBlock;
  const ChooseArguments& choice = args.choice;
  const Search& search = args.searches[blockIdx.x / args.beams];
  const Hypothesis& hypothesis = search.beams[blockIdx.x % args.beams];
  if (!tally_block(choice, hypothesis)) return;

  const float* logits = row_of<float>(choice.logits, blockIdx.x);
  const auto [others, times] = merge_blocks(choice);
  const AllowedTokens allowed = allowed_tokens(hypothesis, choice.rules);
  Shortlist list(search, hypothesis, args.beams, logits, others, times);
  for (int block = 0; block < blocks_below_times(choice.rules); ++block) {
    if (!(choice.partials[blockIdx.x * gridDim.y + block].peak > list.floor)) continue;
    const int first = block * kIdsPerBlock + threadIdx.x;
    float values[kIds];
#pragma unroll
    for (int i = 0; i < kIds; ++i) {
      const int id = first + i * kBlock;
      values[i] = id < choice.rules.first_time ? logits[id] : -INFINITY;
    }
    for (int i = 0; i < kIds; ++i) {
      const int id = first + i * kBlock;
      if (values[i] > list.floor && is_allowed(id, allowed, choice.rules)) list.show(id, values[i]);
    }
  }

  // Every list holds the best time, so several threads may win a round.
  const Offers& own = list.offers;
  Offers& merged = args.offers[blockIdx.x];
  int count = 0;
  for (int next = 0; count <= args.beams; ++count) {
    const uint64_t mine = next < own.count ? precedence(own.best[next]) : 0;
    const uint64_t best = across_block(mine, Max());
    if (best == 0) break;
    if (mine != best) continue;
    const Offer& offer = own.best[next++];
    if (offer.id < choice.rules.first_time || threadIdx.x == 0) merged.best[count] = offer;
  }
  if (threadIdx.x == 0) {
    merged.count = own.count < 0 ? own.count : count;
    merged.log_total = own.log_total;
    merged.base = own.base;
  }
}

// By the whole block.
template <class T>
__device__ void copy_words(T& to, const T& from) {
  for (uint32_t i = threadIdx.x; i < sizeof(T) / sizeof(uint32_t); i += kBlock) {
    reinterpret_cast<uint32_t*>(&to)[i] = reinterpret_cast<const uint32_t*>(&from)[i];
  }
}

// advance_beams() of beam_rules.h, with a block for each search.
__device__ inline void follow_offers(const SearchArguments& args) {
  __shared__ Offers offers[Search::kMostBeams];
  __shared__ BeamPlan plan;
  await_inputs();
  Search& search = args.searches[blockIdx.x];
  const int first = blockIdx.x * args.beams;
  DecoderRow* const rows = args.choice.rows + first;
  if (static_cast<int>(threadIdx.x) < args.beams) {
    const bool is_idle = rows[threadIdx.x].position == DecoderRow::kIdle;
    offers[threadIdx.x] = is_idle ? Offers{} : args.offers[first + threadIdx.x];
  }
  __syncthreads();
  if (threadIdx.x == 0) plan = plan_beams(search, offers, args.beams, args.choice.rules);
  __syncthreads();
  // A thread has the same words of every hypothesis, so these copies need no barrier between them.
  if (plan.best.parent >= 0) copy_words(search.best, search.beams[plan.best.parent]);
  for (int beam = 0; beam < args.beams; ++beam) {
    const int parent = plan.beams[beam].parent;
    if (parent >= 0 && parent != beam) copy_words(search.beams[beam], search.beams[parent]);
  }
  __syncthreads();
  if (threadIdx.x == 0) extend_beams(search, rows, args.beams, plan, args.choice.rules);
}

}  // namespace harken::cuda
