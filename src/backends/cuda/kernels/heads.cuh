// From logits to probabilities and to the best ids. A block takes a row.
#pragma once

#include "backends/cuda/kernels/rows.cuh"

namespace harken::cuda {

// Joins group(i) for i below `count`. A lone logit is a group with a mass of one.
template <class Group>
__device__ LogitGroup join_groups(int count, Group group) {
  float peak = -FLT_MAX;
#pragma unroll 4
  for (int i = threadIdx.x; i < count; i += kBlock) peak = fmaxf(peak, group(i).peak);
  peak = across_block(peak, Max());
  float mass = 0;
#pragma unroll 4
  for (int i = threadIdx.x; i < count; i += kBlock) {
    const LogitGroup next = group(i);
    mass += next.mass * expf(next.peak - peak);
  }
  return {peak, across_block(mass, Sum())};
}

__device__ inline void softmax(const SoftmaxArguments& args) {
  await_inputs();
  const float* logits = row_of<float>(args.logits, blockIdx.x);
  const LogitGroup all = join_groups(args.logits.columns, [&](int i) {
    return LogitGroup{logits[i], 1};
  });
  for (int c = threadIdx.x; c < args.out.columns; c += kBlock) {
    row_of<float>(args.out, blockIdx.x)[c] = expf(logits[args.first + c] - all.peak) / all.mass;
  }
}

// A logit and its id as one integer, which is larger for a better logit and then for a lower id.
__device__ inline uint64_t ranking(float logit, int id) {
  const uint32_t bits = __float_as_uint(logit + 0.0F);
  return uint64_t{bits >> 31 != 0 ? ~bits : bits | 1U << 31} << 32 | ~static_cast<uint32_t>(id);
}
__device__ inline int id_of(uint64_t ranking) { return static_cast<int>(~ranking); }
__device__ inline float logit_of(uint64_t ranking) {
  const auto bits = static_cast<uint32_t>(ranking >> 32);
  return __uint_as_float(bits >> 31 != 0 ? bits ^ 1U << 31 : ~bits);
}

// Calls take(place, ranking) in every thread, for the best `places` of rank(i), i below `count`.
// The ranking is zero once they run out.
template <class Rank, class Take>
__device__ void take_best(int places, int count, Rank rank, Take take) {
  uint64_t previous = ~uint64_t{0};
  for (int place = 0; place < places; ++place) {
    uint64_t best = 0;
#pragma unroll 4
    for (int i = threadIdx.x; i < count; i += kBlock) {
      const uint64_t next = rank(i);
      if (next < previous && next > best) best = next;
    }
    previous = across_block(best, Max());
    take(place, previous);
  }
}

__device__ inline float if_allowed(const TopArguments& args, int id, float logit) {
  const bool allowed = id < args.weights.outputs && (args.allowed == nullptr || args.allowed[id]);
  return allowed ? logit : -INFINITY;
}

template <class Rank>
__device__ void write_top(const TopArguments& args, LogitGroup all, int count, Rank rank) {
  TopTokens& top = args.out[blockIdx.x];
  if (threadIdx.x == 0) top.log_sum_exp = all.peak + logf(all.mass);
  take_best(args.count, count, rank, [&](int place, uint64_t best) {
    if (threadIdx.x != 0) return;
    // Only a row that is not finite can choose padding.
    top.ids[place] = best != 0 && id_of(best) < args.weights.outputs ? id_of(best) : 0;
    top.logits[place] = logit_of(best);
  });
}

__device__ inline void top_of_logits(const TopArguments& args) {
  await_inputs();
  const float* logits = row_of<float>(args.scores, blockIdx.x);
  const auto logit = [&](int id) { return if_allowed(args, id, logits[id]); };
  const int count = args.weights.outputs;
  if (threadIdx.x == 0) args.out[blockIdx.x].blank_logit = logits[0];
  write_top(args,
            join_groups(count,
                        [&](int id) {
                          return LogitGroup{logit(id), 1};
                        }),
            count, [&](int id) { return ranking(logit(id), id); });
}

// The logit that resident_product found for `id`, bit for bit.
__device__ inline float logit_again(const Weights& weights, int id, const int4* row, float step) {
  int sum = 0;
#pragma unroll 2
  for (int s = 0; s < weights.steps; ++s) {
    const auto* words = reinterpret_cast<const int*>(row + 4 * s);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const size_t piece =
          packed_offset(id, s * kStepBytes + 4 * packed_word(4 * i), weights.steps);
      const int4 w = __ldg(static_cast<const int4*>(weights.values) + piece / 16);
      const int quad[] = {w.x, w.y, w.z, w.w};
#pragma unroll
      for (int j = 0; j < 4; ++j) sum = dot_bytes(quad[j], words[packed_word(4 * i + j)], sum);
    }
  }
  return scaled_sum(sum, step, weights.scales[id], weights.bias[id]);
}

// The best n logits lie in the n groups with the best peaks, so only those are worked out again,
// a warp to a group. Shared memory holds the rounded row.
__device__ inline void top_of_groups(const TopArguments& args) {
  static_assert(LogitGroup::kSize == kWarp && TopTokens::kCapacity <= kBlockWarps);
  __shared__ float step;
  await_inputs();
  quantize<1>(args.in, {}, blockIdx.x, 1, kBlockWarps, &step, [](int, int chunk, uint32_t word) {
    reinterpret_cast<uint32_t*>(dynamic_shared())[chunk * kWarp + lane_index()] = word;
  });
  const LogitGroup* groups = row_of<LogitGroup>(args.scores, blockIdx.x);
  const LogitGroup all = join_groups(args.scores.columns, [&](int i) { return groups[i]; });

  int id = -1;
  take_best(
      args.count, args.scores.columns, [&](int i) { return ranking(groups[i].peak, i); },
      [&](int place, uint64_t best) {
        if (place == warp_index() && best != 0) id = id_of(best) * kWarp + lane_index();
      });
  const auto* row = reinterpret_cast<const int4*>(dynamic_shared());
  uint64_t mine = 0;
  if (id >= 0) mine = ranking(if_allowed(args, id, logit_again(args.weights, id, row, step)), id);
  if (threadIdx.x == kBlock - 1) {
    args.out[blockIdx.x].blank_logit = logit_again(args.weights, 0, row, step);
  }
  write_top(args, all, kBlock, [&](int) { return mine; });
}

}  // namespace harken::cuda
