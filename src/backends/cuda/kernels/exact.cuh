// The f32 kernels: all of Precision::kExact, the VAD, and attention on cards without bf16.
#pragma once

#include "backends/cuda/kernels/warp_tile.cuh"

namespace harken::cuda {

// out = finish(in W + bias) at any shape and alignment.
//   in    [rows, inputs] f32;  W [outputs, inputs] f32
//   grid  [rows / 64, outputs / 64]; a thread keeps 4 by 4 sums, and adds along the row in order
__device__ inline void exact_product(const ExactArguments& args) {
  constexpr int kDepth = 16;
  constexpr int kLoads = kExactTile * kDepth / kBlock;
  __shared__ __align__(16) float tiles[2][kDepth][kExactTile + 4];
  const Weights& weights = args.weights;
  const int first_row = blockIdx.x * kExactTile;
  const int first_column = blockIdx.y * kExactTile;
  const int across = threadIdx.x % 16;
  const int down = threadIdx.x / 16;
  await_inputs();

  float fetched[2][kLoads];
  const auto fetch = [&](int k) {
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      const int row = min(first_row + down + 16 * i, args.in.rows - 1);
      const size_t output = min(first_column + down + 16 * i, weights.outputs - 1);
      const bool inside = k < weights.inputs;
      fetched[0][i] = inside ? row_of<float>(args.in, row)[k] : 0;
      fetched[1][i] =
          inside ? static_cast<const float*>(weights.values)[output * weights.inputs + k] : 0;
    }
  };

  float4 sums[4] = {};
  fetch(across);
  for (int first = 0; first < weights.inputs; first += kDepth) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 2 * kLoads; ++i) {
      tiles[i % 2][across][down + 16 * (i / 2)] = fetched[i % 2][i / 2];
    }
    __syncthreads();
    fetch(first + kDepth + across);
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      const float4 x = *reinterpret_cast<const float4*>(&tiles[0][k][4 * down]);
      const float4 w = *reinterpret_cast<const float4*>(&tiles[1][k][4 * across]);
      const float xs[] = {x.x, x.y, x.z, x.w};
#pragma unroll
      for (int r = 0; r < 4; ++r) sums[r] = multiply_add({xs[r], xs[r], xs[r], xs[r]}, w, sums[r]);
    }
  }

  const int column = first_column + 4 * across;
  const float4 bias = *reinterpret_cast<const float4*>(weights.bias + column);
#pragma unroll
  for (int r = 0; r < 4; ++r) {
    const int row = first_row + 4 * down + r;
    if (row >= args.in.rows) break;
    finish_pair(args.out, row, column, sums[r].x + bias.x, sums[r].y + bias.y);
    finish_pair(args.out, row, column + 2, sums[r].z + bias.z, sums[r].w + bias.w);
  }
}

// softmax(q kᵀ / √kHead) v, with a running maximum over tiles of 32 keys.
//   grid    [longest / 32, heads, sequences]; a warp takes 8 queries
//   shared  the queries, then keys or values in turn, each [32][kHead + 4]; the weights, [32][36]
// A lane stands for a key while scoring, and for kHead / 32 neighbouring columns while mixing.
template <int kHead>
__device__ void exact_attention(const AttentionArguments& args) {
  constexpr int kTile = kExactAttentionTile;
  constexpr int kQueries = kTile / (kAttentionBlock / kWarp);
  constexpr int kColumns = kHead / kWarp;
  using Rows = float[kTile][kHead + 4];
  Rows* const tiles = reinterpret_cast<Rows*>(dynamic_shared());
  auto* const weights = reinterpret_cast<float(*)[kTile + 4]>(tiles + 2) + warp_index() * kQueries;
  struct alignas(4 * kColumns) Columns {
    float values[kColumns];
  };
  const Span span = args.memory.spans[blockIdx.z];
  const Span key_span = args.key_spans[blockIdx.z];
  const int first_query = blockIdx.x * kTile;
  const int head = blockIdx.y * kHead;
  await_inputs();
  if (first_query >= span.length) return;

  const auto stage = [&](Rows& to, const Matrix& from, Span rows, int first) {
    for (int i = 4 * threadIdx.x; i < kTile * kHead; i += 4 * kAttentionBlock) {
      const int t = min(first + i / kHead, rows.length - 1);
      *reinterpret_cast<float4*>(&to[i / kHead][i % kHead]) =
          *reinterpret_cast<const float4*>(row_of<float>(from, rows.start + t) + head + i % kHead);
    }
  };
  stage(tiles[0], args.q, span, first_query);

  float sums[kQueries][kColumns] = {};
  float masses[kQueries] = {};
  float peaks[kQueries];
#pragma unroll
  for (float& peak : peaks) peak = -INFINITY;
  for (int first_key = 0; first_key < key_span.length; first_key += kTile) {
    __syncthreads();
    stage(tiles[1], args.k, key_span, first_key);
    __syncthreads();

    float scores[kQueries] = {};
#pragma unroll 2
    for (int c = 0; c < kHead; c += 4) {
      const float4 key = *reinterpret_cast<const float4*>(&tiles[1][lane_index()][c]);
#pragma unroll
      for (int i = 0; i < kQueries; ++i) {
        const float* query = &tiles[0][warp_index() * kQueries + i][c];
        scores[i] = add_dot(*reinterpret_cast<const float4*>(query), key, scores[i]);
      }
    }
    __syncthreads();
    stage(tiles[1], args.memory.v, key_span, first_key);
#pragma unroll
    for (int i = 0; i < kQueries; ++i) {
      const float score = first_key + lane_index() < key_span.length
                              ? scores[i] * (1 / sqrtf(static_cast<float>(kHead)))
                              : -INFINITY;
      const float peak = fmaxf(peaks[i], across_lanes(score, Max()));
      const float decay = expf(peaks[i] - peak);
      peaks[i] = peak;
      const float weight = expf(score - peak);
      weights[i][lane_index()] = weight;
      masses[i] = masses[i] * decay + weight;
#pragma unroll
      for (float& sum : sums[i]) sum *= decay;
    }
    __syncthreads();
#pragma unroll 2
    for (int key = 0; key < kTile; key += 4) {
      Columns v[4];
#pragma unroll
      for (int j = 0; j < 4; ++j)
        v[j] = reinterpret_cast<Columns*>(tiles[1][key + j])[lane_index()];
#pragma unroll
      for (int i = 0; i < kQueries; ++i) {
        const float4 four = *reinterpret_cast<const float4*>(&weights[i][key]);
#pragma unroll
        for (int c = 0; c < kColumns; ++c) {
          const float4 column = {v[0].values[c], v[1].values[c], v[2].values[c], v[3].values[c]};
          sums[i][c] = add_dot(four, column, sums[i][c]);
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < kQueries; ++i) {
    const int t = first_query + warp_index() * kQueries + i;
    const float mass = across_lanes(masses[i], Sum());
    if (t >= span.length) break;
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
      row_of<float>(args.out, span.start + t)[head + lane_index() * kColumns + c] =
          sums[i][c] / mass;
    }
  }
}

// out[t] (+)= v[t] + Σ_j taps[j] v[t + j - left], at any width and type.
//   grid  [longest / 8, sequences], a warp to a row; neighbours' reads meet in the cache
__device__ inline void fsmn(const MemoryArguments& args) {
  const Span span = args.spans[blockIdx.y];
  const int t = blockIdx.x * kBlockWarps + warp_index();
  await_inputs();
  if (t >= span.length) return;
  const int first_tap = max(0, args.left - t);
  const int end_tap = min(args.taps.rows, span.length + args.left - t);
  const int row = span.start + t;
  for (int c = lane_index(); c < args.v.columns; c += kWarp) {
    float sum = element(args.v, row, c);
#pragma unroll 4
    for (int j = first_tap; j < end_tap; ++j) {
      sum += row_of<float>(args.taps, j)[c] * element(args.v, row + j - args.left, c);
    }
    float& out = row_of<float>(args.out, row)[c];
    out = args.accumulate != 0 ? out + sum : sum;
  }
}

}  // namespace harken::cuda
