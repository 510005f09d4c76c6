// A team of four warps with 64 rows of a wgmma product. A lane has four neighbouring columns in
// every 16, of two rows: see packed_row().
#pragma once

#include "backends/cuda/kernels/rows.cuh"

namespace harken::cuda {

constexpr int kTeam = 4 * kWarp;

__device__ inline int team_row(int part) {
  return warp_index() % 4 * 16 + 8 * part + lane_index() / 4;
}
__device__ inline int team_column(int quad) { return 16 * quad + lane_index() % 4 * 4; }

// By way of a shuffle, which tells the compiler that the whole warp has one value.
__device__ inline int team_index() { return __shfl_sync(~0U, warp_index() / 4, 0); }

template <int kSums>
__device__ int4 quad_of(const int (&sums)[kSums], int part, int quad) {
  const int* first = sums + 8 * quad + 2 * part;
  return {first[0], first[1], first[4], first[5]};
}

__device__ inline float4 scaled(int4 sums, float step, float4 scales, float4 bias) {
  return {scaled_sum(sums.x, step, scales.x, bias.x), scaled_sum(sums.y, step, scales.y, bias.y),
          scaled_sum(sums.z, step, scales.z, bias.z), scaled_sum(sums.w, step, scales.w, bias.w)};
}

// The functions below hold a quad of both rows as one uint4 of bf16.
__device__ inline uint4 pack_rows(float4 a, float4 b) {
  return {pack_bf16(a.x, a.y), pack_bf16(a.z, a.w), pack_bf16(b.x, b.y), pack_bf16(b.z, b.w)};
}

__device__ inline uint2 row_part(uint4 both, int part) {
  return part == 0 ? uint2{both.x, both.y} : uint2{both.z, both.w};
}

template <Finish kFinish>
__device__ uint4 pack_finished(float4 a, float4 b) {
  if constexpr (kFinish == Finish::kRelu) {
    return {pack_relu(a.x, a.y), pack_relu(a.z, a.w), pack_relu(b.x, b.y), pack_relu(b.z, b.w)};
  } else if constexpr (kFinish == Finish::kGelu) {
    const auto of = [](float4 x) {
      return float4{rough_gelu(x.x), rough_gelu(x.y), rough_gelu(x.z), rough_gelu(x.w)};
    };
    return pack_rows(of(a), of(b));
  } else {
    return pack_rows(a, b);
  }
}

// An activation, which also follows each row's peak.
template <Finish kActivation>
class Activator {
 public:
  __device__ uint4 operator()(float4 a, float4 b) {
    const uint4 pairs = pack_finished<kActivation>(a, b);
#pragma unroll
    for (int part = 0; part < 2; ++part) {
      const uint2 row = row_part(pairs, part);
      peaks_[part] = kActivation == Finish::kRelu
                         ? max_pairs(peaks_[part], max_pairs(row.x, row.y))
                         : max_magnitudes(max_magnitudes(peaks_[part], row.x), row.y);
    }
    return pairs;
  }

  // Over the team's columns, as the bits of an f32.
  __device__ uint32_t peak(int part) const {
    return larger_half(across_lanes<4>(peaks_[part], max_pairs));
  }

 private:
  uint32_t peaks_[2] = {};
};

// This lane's 16 bytes of a step of one row, from the step's four quads.
__device__ inline uint4 round_step(const uint4* quads, int part, float inverse_step) {
  const auto word = [&](int quad) {
    return round_to_int8(widen(row_part(quads[quad], part)), inverse_step);
  };
  return {word(0), word(1), word(2), word(3)};
}

// Stores the team's rows that lie before `end_row`. Two lanes trade halves, to store 16 bytes each.
template <int kQuads>
__device__ void store_team_rows(const Matrix& out, int first_row, int end_row, int first_column,
                                const uint4 (&quads)[kQuads]) {
  const bool odd = lane_index() % 2 != 0;
  const int row = first_row + team_row(0);
  Bf16* const first = row_of<Bf16>(out, row) + first_column + (odd ? 12 : 0);
#pragma unroll
  for (int i = 0; i < kQuads; ++i) {
    const uint2 low = row_part(quads[i / 2 * 2], i % 2);
    const uint2 high = row_part(quads[i / 2 * 2 + 1], i % 2);
    const uint2 got = {__shfl_xor_sync(~0U, odd ? low.x : high.x, 1),
                       __shfl_xor_sync(~0U, odd ? low.y : high.y, 1)};
    store_if<4>(
        row + i % 2 * 8 < end_row, first + i % 2 * 8 * out.stride + team_column(i / 2 * 2),
        {odd ? got.x : low.x, odd ? got.y : low.y, odd ? high.x : got.x, odd ? high.y : got.y});
  }
}

}  // namespace harken::cuda
