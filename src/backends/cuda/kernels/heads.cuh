// From logits to probabilities and to the best ids. A block takes a row of logits, and a warp a
// row of their groups.
#pragma once

#include "backends/cuda/kernels/rows.cuh"

namespace harken::cuda {

// Combines a value from each of kThreads threads: a warp's or the block's.
template <int kThreads, class T, class Combine>
__device__ T across(T value, Combine combine) {
  if constexpr (kThreads == kWarp)
    return across_lanes(value, combine);
  else
    return across_block(value, combine);
}

// Joins group(i) for i below `count`. A lone logit is a group with a mass of one.
template <int kThreads = kBlock, class Group>
__device__ LogitGroup join_groups(int count, Group group) {
  [[maybe_unused]] constexpr int kUnrolled = kThreads == kWarp ? 12 : 4;
  float peak = -FLT_MAX;
#pragma unroll kUnrolled
  for (int i = threadIdx.x % kThreads; i < count; i += kThreads) peak = fmaxf(peak, group(i).peak);
  peak = across<kThreads>(peak, Max());
  float mass = 0;
#pragma unroll kUnrolled
  for (int i = threadIdx.x % kThreads; i < count; i += kThreads) {
    const LogitGroup next = group(i);
    mass += next.mass * expf(next.peak - peak);
  }
  return {peak, across<kThreads>(mass, Sum())};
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
template <int kThreads = kBlock, class Rank, class Take>
__device__ void take_best(int places, int count, Rank rank, Take take) {
  uint64_t previous = ~uint64_t{0};
  for (int place = 0; place < places; ++place) {
    uint64_t best = 0;
#pragma unroll 4
    for (int i = threadIdx.x % kThreads; i < count; i += kThreads) {
      const uint64_t next = rank(i);
      if (next < previous && next > best) best = next;
    }
    previous = across<kThreads>(best, Max());
    take(place, previous);
  }
}

__device__ inline float if_allowed(const TopArguments& args, int id, float logit) {
  const bool allowed = id < args.weights.outputs && (args.allowed == nullptr || args.allowed[id]);
  return allowed ? logit : -INFINITY;
}

template <int kThreads, class Rank>
__device__ void write_top(const TopArguments& args, int row, LogitGroup all, int count, Rank rank) {
  TopTokens& top = args.out[row];
  const bool writes = threadIdx.x % kThreads == 0;
  if (writes) top.log_sum_exp = all.peak + logf(all.mass);
  take_best<kThreads>(args.count, count, rank, [&](int place, uint64_t best) {
    if (!writes) return;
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
  write_top<kBlock>(args, blockIdx.x,
                    join_groups(count,
                                [&](int id) {
                                  return LogitGroup{logit(id), 1};
                                }),
                    count, [&](int id) { return ranking(logit(id), id); });
}

// One of four parts of a step, in the sum that resident_product found for `id`.
__device__ inline int add_piece(const Weights& weights, int id, const int* row, int step, int part,
                                int sum) {
  const size_t piece =
      packed_offset(id, step * kStepBytes + 4 * packed_word(4 * part), weights.steps);
  const int4 w = __ldg(static_cast<const int4*>(weights.values) + piece / 16);
  const int quad[] = {w.x, w.y, w.z, w.w};
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    sum = dot_bytes(quad[j], row[step * kStepBytes / 4 + packed_word(4 * part + j)], sum);
  }
  return sum;
}

// The best n logits lie in the n groups with the best peaks, so only those are worked out again,
// bit for bit, a lane to a logit. Shared memory holds the rounded rows.
__device__ inline void top_of_groups(const TopArguments& args) {
  static_assert(LogitGroup::kSize == kWarp);
  __shared__ float steps[kBlockWarps];
  __shared__ uint64_t candidates[kBlockWarps][TopTokens::kCapacity * kWarp];
  const Weights& weights = args.weights;
  const int row = blockIdx.x * kBlockWarps + warp_index();
  auto* const rounded = static_cast<int*>(
      __builtin_assume_aligned(dynamic_shared() + warp_index() * weights.inputs, 16));
  await_inputs();
  quantize<1>(args.in, {}, row - warp_index(), kBlockWarps, kBlockWarps, steps,
              [&](int, int chunk, uint32_t word) { rounded[chunk * kWarp + lane_index()] = word; });
  if (row >= args.in.rows) return;
  __syncwarp();
  const auto logit = [&](int id, int sum) {
    return scaled_sum(sum, steps[warp_index()], weights.scales[id], weights.bias[id]);
  };

  int blank = 0;
  for (int piece = lane_index(); piece < 4 * weights.steps; piece += kWarp) {
    blank = add_piece(weights, 0, rounded, piece / 4, piece % 4, blank);
  }
  const LogitGroup* groups = row_of<LogitGroup>(args.scores, row);
  const LogitGroup all = join_groups<kWarp>(args.scores.columns, [&](int i) { return groups[i]; });
  blank = across_lanes(blank, [](int a, int b) { return a + b; });
  if (lane_index() == 0) args.out[row].blank_logit = logit(0, blank);

  uint64_t* const mine = candidates[warp_index()];
  take_best<kWarp>(
      args.count, args.scores.columns, [&](int i) { return ranking(groups[i].peak, i); },
      [&](int place, uint64_t best) {
        const int id = (best != 0 ? id_of(best) : 0) * kWarp + lane_index();
        int sum = 0;
#pragma unroll 4
        for (int step = 0; step < weights.steps; ++step) {
#pragma unroll
          for (int part = 0; part < 4; ++part)
            sum = add_piece(weights, id, rounded, step, part, sum);
        }
        mine[place * kWarp + lane_index()] =
            best != 0 ? ranking(if_allowed(args, id, logit(id, sum)), id) : 0;
      });
  write_top<kWarp>(args, row, all, args.count * kWarp, [&](int i) { return mine[i]; });
}

}  // namespace harken::cuda
