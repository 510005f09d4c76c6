// Cross-attention over 8-bit keys and values. A step of a large batch reads little else, so it
// takes about half as long as in bf16. Queries and weights are rounded to 16-bit integers.
#pragma once

#include "backends/cuda/kernels/decoder.cuh"
#include "backends/cuda/kernels/rows.cuh"

namespace harken::cuda {

__device__ inline int run_count(const CacheArguments& args) {
  return (args.capacity + kWarp - 1) / kWarp;
}

__device__ inline SoundRun* runs_of(const CacheArguments& args, void* cache, int head) {
  return reinterpret_cast<SoundRun*>(static_cast<uint8_t*>(cache) + args.offset) +
         head * run_count(args);
}

// A lane's 64 keys or values of a run.
class LaneBytes {
 public:
  using Place = int8_t[4][kWarp][16];

  __device__ void load(const Place& from) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      pieces_[i] = load_early(reinterpret_cast<const uint4*>(from[i][lane_index()]));
  }

  // The sum of bytes from `first` on, times kCount numbers that the whole warp reads.
  template <int kCount>
  __device__ float dot(int first, const int16_t* numbers) const {
    int sums[2] = {};
#pragma unroll
    for (int i = 0; i < kCount / 8; ++i) {
      const uint4 eight = reinterpret_cast<const uint4*>(numbers)[i];
      const uint4 piece = pieces_[first / 16 + i / 2];
      sums[0] = dot_shorts({eight.x, eight.y}, i % 2 == 0 ? piece.x : piece.z, sums[0]);
      sums[1] = dot_shorts({eight.z, eight.w}, i % 2 == 0 ? piece.y : piece.w, sums[1]);
    }
    return static_cast<float>(sums[0] + sums[1]);
  }

  // Rounds and stores 32 pairs of bf16, and returns their step, which bf16 holds exactly.
  __device__ static float store(Place& to, const uint32_t (&pairs)[32]) {
    uint32_t peaks = 0;
#pragma unroll
    for (const uint32_t pair : pairs) peaks = max_magnitudes(peaks, pair);
    constexpr float kMargin = 1 + 0x1p-7F;  // so that the step is never rounded down
    const float step =
        low_half(pack_bf16(step_of(__uint_as_float(larger_half(peaks))) * kMargin, 0));
    const float inverse = inverse_step_of(127 * step);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto word = [&](int j) {
        return round_to_int8(widen(uint2{pairs[8 * i + 2 * j], pairs[8 * i + 2 * j + 1]}), inverse);
      };
      *reinterpret_cast<uint4*>(to[i][lane_index()]) = {word(0), word(1), word(2), word(3)};
    }
    return step;
  }

 private:
  uint4 pieces_[4];
};

// A warp takes a run. Positions past the end repeat the last.
//   grid  [windows, heads, capacity / 256]
__device__ inline void fill_sound_cache(const CacheArguments& args) {
  await_inputs();
  const int index = blockIdx.z * kBlockWarps + warp_index();
  if (index >= run_count(args)) return;
  SoundRun& run = runs_of(args, args.rows[blockIdx.x].sound, blockIdx.y)[index];
  const auto head_of = [&](const Matrix& matrix, int i) {
    const int row = blockIdx.x * args.capacity + min(index * kWarp + i, args.capacity - 1);
    return row_of<Bf16>(matrix, row) + blockIdx.y * kDecoderHead;
  };
  uint32_t keys[32];
  uint32_t values[32];
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const uint4 piece = reinterpret_cast<const uint4*>(head_of(args.k, lane_index()))[i];
    keys[4 * i] = piece.x, keys[4 * i + 1] = piece.y, keys[4 * i + 2] = piece.z,
             keys[4 * i + 3] = piece.w;
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const auto pair = [&](int position) {
      return reinterpret_cast<const uint32_t*>(head_of(args.v, position))[lane_index()];
    };
    const uint32_t first = pair(2 * i);
    const uint32_t second = pair(2 * i + 1);
    values[i] = __byte_perm(first, second, 0x5410);
    values[16 + i] = __byte_perm(first, second, 0x7632);
  }
  run.steps[lane_index()] =
      pack_bf16(LaneBytes::store(run.keys, keys), LaneBytes::store(run.values, values));
}

constexpr float kLargestShort = 32767;

// As round_to_int8() does it.
__device__ inline int16_t round_to_short(float x, float inverse_step) {
  return static_cast<int16_t>(__float_as_uint(fmaf(x, inverse_step, 0x1.8p23F)));
}

// One head of the block's query. Each warp rounds a copy of its own, and so meets no barrier.
class SoundQuery {
 public:
  __device__ SoundQuery(const Matrix& q, int head) {
    __shared__ __align__(16) int16_t copies[kBlockWarps][kDecoderHead];
    int16_t* const mine = copies[warp_index()];
    const uint32_t pair = reinterpret_cast<const uint32_t*>(row_of<Bf16>(q, blockIdx.x) +
                                                            head * kDecoderHead)[lane_index()];
    const float peak = __uint_as_float(warp_max(larger_half(max_magnitudes(0, pair))));
    const float inverse = inverse_step_of(peak) * (kLargestShort / 127);
    mine[2 * lane_index()] = round_to_short(low_half(pair), inverse);
    mine[2 * lane_index() + 1] = round_to_short(high_half(pair), inverse);
    __syncwarp();
    numbers_ = mine;
    factor_ = step_of(peak) * (127 / kLargestShort * kLog2E / 8);
  }

  // As a logarithm to base 2. `steps` is the lane's word of SoundRun::steps.
  __device__ float score(const LaneBytes& key, uint32_t steps) const {
    return key.dot<kDecoderHead>(0, numbers_) * (factor_ * low_half(steps));
  }

 private:
  const int16_t* numbers_;
  float factor_;
};

// One query row's attention over a whole section. Its blocks take stretches of eight runs in turn,
// and their number does not change the result.
//   grid  [rows, heads, up to capacity / 256]
__device__ inline void sound_attention(const CacheArguments& args) {
  __shared__ PartialAttention warps[2][kBlockWarps];
  __shared__ __align__(16) int16_t all_weights[kBlockWarps][kWarp];
  const DecoderRow row = load_early(args.rows + blockIdx.x);
  if (row.position == DecoderRow::kIdle) return answer_idle_row<Bf16>(args);
  const int lane = lane_index();
  const int runs = run_count(args);
  const int stretches = (runs + kBlockWarps - 1) / kBlockWarps;
  const SoundRun* const first = runs_of(args, row.sound, blockIdx.y);
  const auto run_of = [&](int stretch) {
    return first + min(stretch * kBlockWarps + warp_index(), runs - 1);
  };
  LaneBytes keys;
  LaneBytes values;
  keys.load(run_of(blockIdx.z)->keys);
  uint32_t next_steps = __ldcg(run_of(blockIdx.z)->steps + lane);
  values.load(run_of(blockIdx.z)->values);
  await_inputs();

  const SoundQuery query(args.q, blockIdx.y);
  const int slot = blockIdx.x * gridDim.y + blockIdx.y;
  PartialAttention* const parts = args.partials + static_cast<size_t>(slot) * stretches;
  int16_t* const weights = all_weights[warp_index()];
  const bool joins = threadIdx.x < kDecoderHead;
#pragma unroll 1
  for (int stretch = blockIdx.z, turn = 0; stretch < stretches; stretch += gridDim.z, turn ^= 1) {
    const uint32_t steps = next_steps;
    const bool exists = stretch * kStretchKeys + threadIdx.x < args.capacity;
    const float score = exists ? query.score(keys, steps) : -INFINITY;
    const bool more = stretch + gridDim.z < stretches;
    const SoundRun* const next = run_of(stretch + gridDim.z);
    if (more) keys.load(next->keys), next_steps = __ldcg(next->steps + lane);

    const float peak = across_lanes(fmaxf(score, -FLT_MAX), Max());
    const float weight = fast_exp2(score - peak);
    weights[lane] = round_to_short(weight, kLargestShort);
    __syncwarp();
    PartialAttention& mine = warps[turn][warp_index()];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      mine.sums[2 * lane + i] =
          values.dot<kWarp>(i * kWarp, weights) * (high_half(steps) * (1 / kLargestShort));
    }
    if (more) values.load(next->values);
    const float mass = across_lanes(weight, Sum());
    if (lane == 0) mine.peak = peak, mine.mass = mass;
    __syncthreads();
    if (joins) JoinedColumn(warps[turn], kBlockWarps).store(parts[stretch]);
  }
  if (gridDim.z == 1) {
    __syncthreads();
  } else if (!arrives_last(args.arrivals + slot, gridDim.z)) {
    return;
  }
  if (!joins) return;
  put(row_of<Bf16>(args.out, blockIdx.x)[blockIdx.y * kDecoderHead + threadIdx.x],
      JoinedColumn(parts, stretches).result());
}

}  // namespace harken::cuda
