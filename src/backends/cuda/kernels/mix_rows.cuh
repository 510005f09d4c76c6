// out[r] = Σ_i weights[first_weight + i] in[first_row + i], over the rows of mixes[r].
//   in, out  [rows, columns] f32, with columns a multiple of 8
//   grid     [rows of out / 8], a warp to a row
#pragma once

#include "backends/cuda/kernels/common.cuh"

namespace harken::cuda {

__device__ inline void mix_rows(const MixArguments& args) {
  await_inputs();
  const int row = blockIdx.x * kBlockWarps + warp_index();
  if (row >= args.out.rows) return;
  const RowMix mix = args.mixes[row];
  for (int c = 4 * lane_index(); c < args.out.columns; c += 4 * kWarp) {
    float4 sum = {};
#pragma unroll 4
    for (int i = 0; i < mix.count; ++i) {
      const float weight = args.weights[mix.first_weight + i];
      const auto* in =
          reinterpret_cast<const float4*>(row_of<float>(args.in, mix.first_row + i) + c);
      sum = multiply_add({weight, weight, weight, weight}, *in, sum);
    }
    *reinterpret_cast<float4*>(row_of<float>(args.out, row) + c) = sum;
  }
}

}  // namespace harken::cuda
