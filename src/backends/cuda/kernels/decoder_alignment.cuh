// Where in the sound each token lies, from the cross-attention that the decoder's steps discard.
#pragma once

#include "backends/alignment_rules.h"
#include "backends/cuda/kernels/decoder.cuh"
#if __CUDA_ARCH__ >= 800
#include "backends/cuda/kernels/sound_cache.cuh"
#endif

namespace harken::cuda {

// These two write the scores of the block's row. Here eight lanes share a key.
__device__ inline void score_floats(float* out, const CacheArguments& cache, int head, int length) {
  const int part = threadIdx.x % 8;
  const auto query = reinterpret_cast<const Octet<float>*>(row_of<float>(cache.q, blockIdx.x) +
                                                           head * kDecoderHead)[part];
  const auto* keys = reinterpret_cast<const Octet<float>*>(
      cached_keys<float>(cache, cache.rows[blockIdx.x].sound, head));
  for (int first = 0; first < length; first += kBlock / 8) {
    const int t = first + threadIdx.x / 8;
    const float score = key_score(query, keys[8 * min(t, length - 1) + part]);
    if (part == 0 && t < length) out[t] = score;
  }
}

#if __CUDA_ARCH__ >= 800
__device__ inline void score_bytes(float* out, const CacheArguments& cache, int head, int length) {
  const SoundQuery query(cache.q, head);
  const SoundRun* const runs = runs_of(cache, cache.rows[blockIdx.x].sound, head);
  for (int t = threadIdx.x; t < length; t += kBlock) {
    LaneBytes key;
    key.load(runs[t / kWarp].keys);
    out[t] = query.score(key, runs[t / kWarp].steps[lane_index()]);
  }
}
#endif

// A block takes a row. The scores wait in `out` for their total.
__device__ inline void cross_weights(const WeightsArguments& args) {
  await_inputs();
  const int length = args.lengths[blockIdx.x];
  auto* const out = row_of<float>(args.cache.out, blockIdx.x);
#if __CUDA_ARCH__ >= 800
  if (is_bf16(args.cache.q)) score_bytes(out, args.cache, args.head, length);
#endif
  if (!is_bf16(args.cache.q)) score_floats(out, args.cache, args.head, length);
  __syncthreads();
  float peak = -FLT_MAX;
  for (int t = threadIdx.x; t < length; t += kBlock) peak = fmaxf(peak, out[t]);
  peak = across_block(peak, Max());
  float mass = 0;
  for (int t = threadIdx.x; t < length; t += kBlock) mass += out[t] = fast_exp2(out[t] - peak);
  mass = across_block(mass, Sum());
  for (int t = threadIdx.x; t < length; t += kBlock) out[t] /= mass;
}

// A lane has a column, and the warps share out the rows. The outer lanes only lend their values to
// the medians of the inner ones.
//   grid  [columns / kAlignedColumns, sequences]
__device__ inline void add_alignment(const AlignmentArguments& args) {
  __shared__ float sums[kBlockWarps][kWarp];
  await_inputs();
  const Span span = args.spans[blockIdx.y];
  const int length = args.lengths[span.start];
  const int first = blockIdx.x * kAlignedColumns;
  if (first >= length) return;
  const int lane = lane_index();
  const int column = first - kMedianReach + lane;
  const int source = mirrored_column(column, length);
  const auto weight = [&](int r) { return row_of<float>(args.weights, span.start + r)[source]; };
  const auto mean_of = [&](auto value) {
    float sum = 0;
    for (int r = warp_index(); r < span.length; r += kBlockWarps) sum += value(r);
    __syncthreads();
    sums[warp_index()][lane] = sum;
    __syncthreads();
    sum = 0;
    for (const auto& part : sums) sum += part[lane];
    return sum / static_cast<float>(span.length);
  };
  const float mean = mean_of(weight);
  const float scale = rsqrtf(
      mean_of([&](int r) { return (weight(r) - mean) * (weight(r) - mean); }) + kLeastVariance);

  const bool writes = lane >= kMedianReach && lane < kWarp - kMedianReach && column < length;
  for (int r = warp_index(); r < span.length; r += kBlockWarps) {
    const float own = (weight(r) - mean) * scale;
    float nearby[2 * kMedianReach + 1];
#pragma unroll
    for (int i = 0; i <= 2 * kMedianReach; ++i)
      nearby[i] = __shfl_sync(~0U, own, (lane + kWarp + i - kMedianReach) % kWarp);
    if (!writes) continue;
    float& out = row_of<float>(args.out, span.start + r)[column];
    out =
        (args.accumulate != 0 ? out : 0) + (length > kMedianReach ? median_of_seven(nearby) : own);
  }
}

}  // namespace harken::cuda
