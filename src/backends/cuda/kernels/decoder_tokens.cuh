// Choosing tokens: each row's logits are tallied by many blocks, and the last to end goes on.
#pragma once

#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/decoder_arguments.h"

namespace harken::cuda {

// Only lane 0 gets the result.
__device__ inline Tally merge_lanes(Tally tally, int lanes) {
  for (int gap = lanes / 2; gap > 0; gap /= 2) {
    tally = merge(
        tally,
        {__shfl_down_sync(~0U, tally.peak, gap), __shfl_down_sync(~0U, tally.mass, gap),
         __shfl_down_sync(~0U, tally.best_rank, gap), __shfl_down_sync(~0U, tally.best_id, gap)});
  }
  return tally;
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
  await_inputs();
  const TokenRules& rules = args.rules;
  const float* logits = row_of<float>(args.logits, blockIdx.x);
  const int other_blocks = blocks_below_times(rules);
  const int block = blockIdx.y;
  const bool times = block >= other_blocks;
  const int end = times ? rules.vocabulary : rules.first_time;
  const int first =
      (times ? rules.first_time + (block - other_blocks) * kIdsPerBlock : block * kIdsPerBlock) +
      threadIdx.x;
  float values[kIds];
#pragma unroll
  for (int i = 0; i < kIds; ++i) {
    const int id = min(first + i * kBlock, end - 1);
    values[i] = logits[id];
    if (i % 4 == 0) prefetch(rules.bans + id);
  }
  if (args.rows[blockIdx.x].position == DecoderRow::kIdle) return false;

  const AllowedTokens allowed = allowed_tokens(hypothesis, rules);
  bool wanted[kIds];
#pragma unroll
  for (int i = 0; i < kIds; ++i) {
    const int id = first + i * kBlock;
    wanted[i] = id < end && is_allowed(id, allowed, rules);
  }
  Tally tally;
#pragma unroll
  for (int i = 0; i < kIds; ++i) {
    const int id = first + i * kBlock;
    const float logit = values[i];
    // A peak of minus infinity would make NaN of the mass.
    const float peak = fmaxf(logit, -FLT_MAX);
    if (wanted[i])
      tally = merge(tally, {peak, expf(logit - peak), token_rank(logit, id, hypothesis), id});
  }
  tally = merge_lanes(tally, kWarp);
  if (lane_index() == 0) warps[warp_index()] = tally;
  __syncthreads();
  Tally* const partials = args.partials + blockIdx.x * gridDim.y;
  if (warp_index() == 0) {
    tally = merge_lanes(warps[lane_index() % kBlockWarps], kBlockWarps);
    if (lane_index() == 0) partials[block] = tally;
  }
  return arrives_last(args.arrivals + blockIdx.x, gridDim.y);
}

// Only lane 0 gets the result.
__device__ inline Tally merge_blocks(const ChooseArguments& args, bool times) {
  const Tally* const partials = args.partials + blockIdx.x * gridDim.y;
  const int border = blocks_below_times(args.rules);
  const int end = times ? static_cast<int>(gridDim.y) : border;
  Tally total;
  for (int i = (times ? border : 0) + lane_index(); i < end; i += kWarp)
    total = merge(total, partials[i]);
  return merge_lanes(total, kWarp);
}

// Extends each hypothesis by a token. The grid is tally_block()'s.
__device__ inline void choose_tokens(const ChooseArguments& args) {
  Hypothesis& hypothesis = args.hypotheses[blockIdx.x];
  if (!tally_block(args, hypothesis) || warp_index() != 0) return;
  const Tally others = merge_blocks(args, false);
  const Tally times = merge_blocks(args, true);
  if (lane_index() == 0) {
    take_token(hypothesis, args.rows[blockIdx.x], row_of<float>(args.logits, blockIdx.x), others,
               times, args.rules);
  }
}

__device__ inline Tally from_first_lane(const Tally& tally) {
  return {__shfl_sync(~0U, tally.peak, 0), __shfl_sync(~0U, tally.mass, 0),
          __shfl_sync(~0U, tally.best_rank, 0), __shfl_sync(~0U, tally.best_id, 0)};
}

// Greater for the offer that comes first, and never zero.
__device__ inline uint64_t precedence(const Offer& offer) {
  const uint32_t bits = __float_as_uint(offer.rank);
  const uint32_t rising = (bits >> 31) != 0 ? ~bits : bits | 1U << 31;
  return static_cast<uint64_t>(rising) << 32 | ~static_cast<uint32_t>(offer.id);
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
  const Tally others = from_first_lane(merge_blocks(choice, false));
  const Tally times = from_first_lane(merge_blocks(choice, true));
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
