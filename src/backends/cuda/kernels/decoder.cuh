// The steps of a decoder. Rows are few, so each row's work is cut into blocks of a fixed size,
// whatever the batch, and the block that ends last joins their results in order.
#pragma once

#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/decoder_arguments.h"

namespace harken::cuda {

__device__ inline float weight_at(const Weights& weights, int output, int input) {
  const auto* bytes = static_cast<const int8_t*>(weights.values);
  if (weights.format == Format::kPackedInt8) {
    return weights.scales[output] * bytes[packed_offset(output, input, weights.steps)];
  }
  if (weights.format == Format::kPackedBF16) {
    return low_half(*reinterpret_cast<const uint16_t*>(
        bytes + packed_offset(output, 2 * input, weights.steps)));
  }
  return static_cast<const float*>(
      weights.values)[static_cast<size_t>(output) * weights.inputs + input];
}

// The grid is [rows, columns / 256].
__device__ inline void embed_tokens(const EmbedArguments& args) {
  await_inputs();
  const DecoderRow row = args.rows[blockIdx.x];
  const int c = blockIdx.y * kBlock + threadIdx.x;
  if (c >= args.out.columns) return;
  row_of<float>(args.out, blockIdx.x)[c] =
      row.position == DecoderRow::kIdle
          ? 0
          : weight_at(args.table, row.token, c) + row_of<float>(args.positions, row.position)[c];
}

// One head's keys, which its values follow.
template <class T>
__device__ T* cached_keys(const CacheArguments& args, void* cache, int head) {
  return reinterpret_cast<T*>(static_cast<uint8_t*>(cache) + args.offset) +
         head * 2 * args.capacity * kDecoderHead;
}

template <class T>
__device__ void fill_cache_as(const CacheArguments& args) {
  constexpr int kPiece = 16 / sizeof(T);
  const int row = blockIdx.x * kBlockWarps + warp_index();
  if (row >= args.k.rows) return;
  const DecoderRow owner = args.rows[row / args.capacity];
  for (int c = lane_index() * kPiece; c < args.k.columns; c += kWarp * kPiece) {
    const uint4 key = *reinterpret_cast<const uint4*>(row_of<T>(args.k, row) + c);
    const uint4 value = *reinterpret_cast<const uint4*>(row_of<T>(args.v, row) + c);
    T* to = cached_keys<T>(args, owner.sound, c / kDecoderHead) +
            row % args.capacity * kDecoderHead + c % kDecoderHead;
    *reinterpret_cast<uint4*>(to) = key;
    *reinterpret_cast<uint4*>(to + args.capacity * kDecoderHead) = value;
  }
}

// A warp takes a row.
__device__ inline void fill_cache(const CacheArguments& args) {
  await_inputs();
  is_bf16(args.k) ? fill_cache_as<Bf16>(args) : fill_cache_as<float>(args);
}

// Eight elements of a head, as they lie in memory.
template <class T>
struct alignas(16) Octet {
  Quad<T> low;
  Quad<T> high;
};

// As a logarithm to base 2, from the parts that eight lanes hold.
template <class T>
__device__ float key_score(const Octet<T>& query, const Octet<T>& key) {
  const float part =
      add_dot(widen(query.low), widen(key.low), add_dot(widen(query.high), widen(key.high), 0));
  return across_lanes<8>(part, Sum()) * (kLog2E / 8);
}

// How many of the rows before this block's share its cache. Their keys may not be stored yet.
__device__ inline int companions(const CacheArguments& args, const DecoderRow& row) {
  const int most = min(static_cast<int>(blockIdx.x), row.position);
  int count = 0;
  for (int first = 0; first < most; first += kBlock) {
    const int back = first + threadIdx.x + 1;
    const DecoderRow other = back <= most ? args.rows[blockIdx.x - back] : row;
    count += __syncthreads_count(other.text == row.text && other.position == row.position - back);
  }
  return count;
}

// One query row's attention over a cache: all of it, or with k and v, up to the row's position.
//   grid  [rows, heads, capacity / 256]
// Eight lanes share a key, and every load is issued before the first is used.
template <class T>
__device__ void cached_attention(const CacheArguments& args) {
  constexpr int kKeyGap = kBlock / 8;
  constexpr int kKeys = kKeysPerBlock / kKeyGap;
  __shared__ PartialAttention warps[kBlockWarps];
  await_inputs();
  const int r = blockIdx.x;
  const int head = blockIdx.y;
  const int column = head * kDecoderHead + threadIdx.x % 8 * 8;
  const DecoderRow row = args.rows[r];
  const auto query = *reinterpret_cast<const Octet<T>*>(row_of<T>(args.q, r) + column);
  T* const out = row_of<T>(args.out, r) + head * kDecoderHead;
  if (row.position == DecoderRow::kIdle) {
    if (blockIdx.z == 0 && threadIdx.x < kDecoderHead) put(out[threadIdx.x], 0);
    return;
  }
  const bool causal = args.k.data != nullptr;
  const int length = causal ? row.position + 1 : args.capacity;
  const int blocks = (length + kKeysPerBlock - 1) / kKeysPerBlock;
  if (blockIdx.z >= blocks) return;
  const int stored = causal ? row.position - companions(args, row) : length;

  const auto lanes_part = [&](void* memory) {
    return reinterpret_cast<Octet<T>*>(cached_keys<T>(args, memory, head)) + threadIdx.x % 8;
  };
  // A beam that has just branched reads its parent's cache, and keeps what it has read.
  const bool inherits = causal && row.source != nullptr;
  Octet<T>* const cache = lanes_part(causal ? row.text : row.sound);
  const Octet<T>* const source = inherits ? lanes_part(row.source) : cache;
  const int first = blockIdx.z * kKeysPerBlock + threadIdx.x / 8;
  Octet<T> keys[kKeys] = {};
  Octet<T> values[kKeys] = {};
#pragma unroll
  for (int i = 0; i < kKeys; ++i) {
    const int t = first + i * kKeyGap;
    const Octet<T>* key = source + 8 * t;
    const Octet<T>* value = source + 8 * (args.capacity + t);
    if (t >= stored) {
      key = reinterpret_cast<const Octet<T>*>(row_of<T>(args.k, r + t - row.position) + column);
      value = reinterpret_cast<const Octet<T>*>(row_of<T>(args.v, r + t - row.position) + column);
    }
    if (t < length) keys[i] = *key, values[i] = *value;
  }

  float scores[kKeys];
  float peak = -FLT_MAX;
#pragma unroll
  for (int i = 0; i < kKeys; ++i) {
    const int t = first + i * kKeyGap;
    if (inherits ? t < length : causal && t == row.position) {
      cache[8 * t] = keys[i];
      cache[8 * (args.capacity + t)] = values[i];
    }
    const float score = key_score(query, keys[i]);
    scores[i] = t < length ? score : -INFINITY;
    peak = fmaxf(peak, scores[i]);
  }
  peak = across_lanes<kWarp, 8>(peak, Max());
  float mass = 0;
  float4 low = {};
  float4 high = {};
#pragma unroll
  for (int i = 0; i < kKeys; ++i) {
    const float weight = fast_exp2(scores[i] - peak);
    mass += weight;
    low = multiply_add({weight, weight, weight, weight}, widen(values[i].low), low);
    high = multiply_add({weight, weight, weight, weight}, widen(values[i].high), high);
  }
  PartialAttention& mine = warps[warp_index()];
  const float sums[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const float sum = across_lanes<kWarp, 8>(sums[i], Sum());
    if (lane_index() < 8) mine.sums[8 * lane_index() + i] = sum;
  }
  mass = across_lanes<kWarp, 8>(mass, Sum());
  if (lane_index() == 0) mine.peak = peak, mine.mass = mass;
  __syncthreads();

  // Each of the first 64 threads joins one column.
  const bool joins = threadIdx.x < kDecoderHead;
  float sum = 0;
  const auto join = [&](const PartialAttention* parts, int count) {
    peak = -FLT_MAX, mass = 0, sum = 0;
    for (int base = 0; base < count; base += kBlockWarps) {
      float3 loaded[kBlockWarps];
      const float old_peak = peak;
#pragma unroll
      for (int i = 0; i < kBlockWarps; ++i) {
        const PartialAttention& part = parts[min(base + i, count - 1)];
        loaded[i] = {part.peak, part.mass, part.sums[threadIdx.x]};
        peak = fmaxf(peak, loaded[i].x);
      }
      const float decay = fast_exp2(old_peak - peak);
      mass *= decay, sum *= decay;
#pragma unroll
      for (int i = 0; i < kBlockWarps; ++i) {
        const float weight = base + i < count ? fast_exp2(loaded[i].x - peak) : 0;
        mass += weight * loaded[i].y, sum += weight * loaded[i].z;
      }
    }
  };
  if (joins) join(warps, kBlockWarps);
  if (blocks > 1) {
    const int slot = r * gridDim.y + head;
    PartialAttention* const parts = args.partials + static_cast<size_t>(slot) * gridDim.z;
    if (joins) parts[blockIdx.z].sums[threadIdx.x] = sum;
    if (threadIdx.x == 0) parts[blockIdx.z].peak = peak, parts[blockIdx.z].mass = mass;
    if (!arrives_last(args.arrivals + slot, blocks)) return;
    if (joins) join(parts, blocks);
  }
  if (joins) put(out[threadIdx.x], sum / mass);
}

}  // namespace harken::cuda
