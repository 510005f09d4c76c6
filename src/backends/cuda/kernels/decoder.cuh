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

// In f32, a warp to a row.
__device__ inline void fill_cache(const CacheArguments& args) {
  await_inputs();
  const int row = blockIdx.x * kBlockWarps + warp_index();
  if (row >= args.k.rows) return;
  const DecoderRow owner = args.rows[row / args.capacity];
  for (int c = 4 * lane_index(); c < args.k.columns; c += 4 * kWarp) {
    const uint4 key = *reinterpret_cast<const uint4*>(row_of<float>(args.k, row) + c);
    const uint4 value = *reinterpret_cast<const uint4*>(row_of<float>(args.v, row) + c);
    float* to = cached_keys<float>(args, owner.sound, c / kDecoderHead) +
                row % args.capacity * kDecoderHead + c % kDecoderHead;
    *reinterpret_cast<uint4*>(to) = key;
    *reinterpret_cast<uint4*>(to + args.capacity * kDecoderHead) = value;
  }
}

// For rows and caches before await_inputs(), until which the L1 cache may hold older values.
template <class T>
__device__ T load_early(const T* from) {
  struct Pieces {
    uint4 all[sizeof(T) / sizeof(uint4)];
  } pieces;
#pragma unroll
  for (uint4& piece : pieces.all)
    piece = __ldcg(reinterpret_cast<const uint4*>(from) + (&piece - pieces.all));
  return __builtin_bit_cast(T, pieces);
}

// One column of some PartialAttentions, taken together. It is for the first 64 threads.
struct JoinedColumn {
  __device__ JoinedColumn(const PartialAttention* parts, int count) {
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
        mass = fmaf(weight, loaded[i].y, mass), sum = fmaf(weight, loaded[i].z, sum);
      }
    }
  }

  __device__ void store(PartialAttention& to) const {
    to.sums[threadIdx.x] = sum;
    if (threadIdx.x == 0) to.peak = peak, to.mass = mass;
  }
  __device__ float result() const { return __fdividef(sum, mass); }

  float sum = 0;
  float peak = -FLT_MAX;
  float mass = 0;
};

// The grid is [rows, heads, any].
template <class T>
__device__ void answer_idle_row(const CacheArguments& args) {
  await_inputs();
  if (blockIdx.z == 0 && threadIdx.x < kDecoderHead)
    put(row_of<T>(args.out, blockIdx.x)[blockIdx.y * kDecoderHead + threadIdx.x], 0);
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
  for (int first = 0; first < most; first += kAttentionBlock) {
    const int back = first + threadIdx.x + 1;
    const DecoderRow other = back <= most ? load_early(args.rows + blockIdx.x - back) : row;
    count += __syncthreads_count(other.text == row.text && other.position == row.position - back);
  }
  return count;
}

// A warp's running softmax. Eight lanes share a key, and each has eight columns of its value.
template <class T>
class RunningAttention {
 public:
  static constexpr int kKeys = 8;  // that a lane has of a run, four positions apart
  using Octets = Octet<T>[kKeys];

  // `left` positions exist, from this lane's first on.
  __device__ void take(const Octet<T>& query, const Octets& keys, const Octets& values, int left) {
    float scores[kKeys];
    float peak = peak_;
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      const float score = key_score(query, keys[i]);
      scores[i] = 4 * i < left ? score : -INFINITY;
      peak = fmaxf(peak, scores[i]);
    }
    peak = across_lanes<kWarp, 8>(peak, Max());
    const float decay = fast_exp2(peak_ - peak);
    peak_ = peak;
    mass_ *= decay;
    low_ = multiply_add({decay, decay, decay, decay}, low_, {});
    high_ = multiply_add({decay, decay, decay, decay}, high_, {});
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      const float weight = fast_exp2(scores[i] - peak);
      mass_ += weight;
      low_ = multiply_add({weight, weight, weight, weight}, widen(values[i].low), low_);
      high_ = multiply_add({weight, weight, weight, weight}, widen(values[i].high), high_);
    }
  }

  __device__ void store(PartialAttention& to) const {
    const float sums[] = {low_.x, low_.y, low_.z, low_.w, high_.x, high_.y, high_.z, high_.w};
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float sum = across_lanes<kWarp, 8>(sums[i], Sum());
      if (lane_index() < 8) to.sums[8 * lane_index() + i] = sum;
    }
    const float mass = across_lanes<kWarp, 8>(mass_, Sum());
    if (lane_index() == 0) to.peak = peak_, to.mass = mass;
  }

 private:
  float peak_ = -FLT_MAX;
  float mass_ = 0;
  float4 low_ = {};
  float4 high_ = {};
};

// One query row's attention over a cache: all of it, or with k and v, up to the row's position.
//   grid  [rows, heads, capacity / 512]
// Four warps take runs of 32 positions in turn, and issue all of a run's loads before they use any.
template <class T>
__device__ void cached_attention(const CacheArguments& args) {
  constexpr int kWarps = kAttentionBlock / kWarp;
  constexpr int kKeys = RunningAttention<T>::kKeys;
  __shared__ PartialAttention warps[kWarps];
  const int r = blockIdx.x;
  const int head = blockIdx.y;
  const DecoderRow row = load_early(args.rows + r);
  if (row.position == DecoderRow::kIdle) return answer_idle_row<T>(args);
  const bool causal = args.k.data != nullptr;
  const int length = causal ? row.position + 1 : args.capacity;
  const int blocks = (length + kKeysPerBlock - 1) / kKeysPerBlock;
  if (blockIdx.z >= blocks) return await_inputs();
  const int stored = causal ? row.position - companions(args, row) : length;

  const auto lanes_part = [&](void* memory) {
    return reinterpret_cast<Octet<T>*>(cached_keys<T>(args, memory, head)) + threadIdx.x % 8;
  };
  const auto octet = [&](const Matrix& matrix, int index) {
    return reinterpret_cast<const Octet<T>*>(row_of<T>(matrix, index) +
                                             head * kDecoderHead)[threadIdx.x % 8];
  };
  // A beam that has just branched reads its parent's cache, and keeps what it has read.
  const bool inherits = causal && row.source != nullptr;
  Octet<T>* const cache = lanes_part(causal ? row.text : row.sound);
  const Octet<T>* const source = inherits ? lanes_part(row.source) : cache;
  const int start = blockIdx.z * kKeysPerBlock + warp_index() * kWarp;
  const int end = min(length, static_cast<int>(blockIdx.z + 1) * kKeysPerBlock);
  Octet<T> query = {};
  RunningAttention<T> attention;
#pragma unroll 1
  for (int run = start; run == start || run < end; run += kAttentionBlock) {
    const int first = run + lane_index() / 8;
    Octet<T> keys[kKeys] = {};
    Octet<T> values[kKeys] = {};
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      const int t = first + 4 * i;
      if (t >= stored) continue;
      keys[i] = load_early(source + 8 * t);
      values[i] = load_early(source + 8 * (args.capacity + t));
    }
    if (run == start) {
      await_inputs();
      if (run >= end) break;
      query = octet(args.q, r);
    }
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      const int t = first + 4 * i;
      if (t < stored || t >= length) continue;
      keys[i] = octet(args.k, r + t - row.position);
      values[i] = octet(args.v, r + t - row.position);
    }
    attention.take(query, keys, values, length - first);
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      const int t = first + 4 * i;
      if (inherits ? t < length : causal && t == row.position) {
        cache[8 * t] = keys[i];
        cache[8 * (args.capacity + t)] = values[i];
      }
    }
  }
  attention.store(warps[warp_index()]);
  __syncthreads();

  const bool joins = threadIdx.x < kDecoderHead;
  const PartialAttention* last = warps;
  if (blocks > 1) {
    const int slot = r * gridDim.y + head;
    PartialAttention* const parts = args.partials + static_cast<size_t>(slot) * gridDim.z;
    if (joins) JoinedColumn(warps, kWarps).store(parts[blockIdx.z]);
    if (!arrives_last(args.arrivals + slot, blocks)) return;
    last = parts;
  }
  if (!joins) return;
  put(row_of<T>(args.out, r)[head * kDecoderHead + threadIdx.x],
      JoinedColumn(last, blocks > 1 ? blocks : kWarps).result());
}

}  // namespace harken::cuda
