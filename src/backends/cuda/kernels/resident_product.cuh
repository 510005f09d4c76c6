// out = finish(round(norm(in)) W + bias) in int8, in one launch.
//   in      [rows, inputs] f32 or bf16. A block norms and rounds kHeight whole rows into shared
//           memory, where they stay while its warps take groups of 8 kN columns in turn
//   grid    [blocks across, row tiles]
//   shared  the rows; their steps and peaks; the norm; the sums of sliced groups
// With few rows a launch is nearly all latency: weights are on their way, kDepth steps of them,
// before the inputs exist, and long rows are sliced among warps. With many, warps never meet at a
// barrier again, so one's stores overlap another's products.
#pragma once

#include "backends/cuda/kernels/rows.cuh"
#include "backends/cuda/kernels/warp_tile.cuh"

namespace harken::cuda {

// Leaves the total of `slices` neighbouring warps' sums in the first of them.
template <int kM, int kN>
__device__ void join_slices(WarpTile<kM, kN, int>& tile, int* exchange, int slice, int slices) {
  constexpr int kWarpSums = kM * kN * 4 * kWarp;
  int* mine = exchange + warp_index() * kWarpSums + lane_index();
  if (slice != 0) tile.for_each_sum([&](int i, int sum) { mine[i * kWarp] = sum; });
  __syncthreads();
  if (slice != 0) return;
  for (int other = 1; other < slices; ++other) {
    tile.for_each_sum([&](int i, int& sum) { sum += mine[other * kWarpSums + i * kWarp]; });
  }
}

// What a CTC head keeps of its logits.
template <int kM>
__device__ void summarise(const WarpTile<kM, 4, int>& tile, const Matrix& out, int first_row,
                          int group, const float* steps) {
  tile.for_each_row(steps, [&](int row, const float(&logits)[8]) {
    float peak = -FLT_MAX;
#pragma unroll
    for (const float logit : logits) peak = fmaxf(peak, logit);
    peak = across_lanes<4>(peak, Max());
    float mass = 0;
#pragma unroll
    for (const float logit : logits) mass += fast_exp2((logit - peak) * kLog2E);
    mass = across_lanes<4>(mass, Sum());
    if (lane_index() % 4 == 0 && first_row + row < out.rows) {
      row_of<LogitGroup>(out, first_row + row)[group] = {peak, mass};
    }
  });
}

template <int kHeight, int kN, int kDepth, bool kHead = false>
__device__ void resident_product(const ResidentArguments& args) {
  constexpr int kM =
      (kHeight + 15) / 16;  // eight rows waste half of each mma, but are staged sooner
  using Tile = WarpTile<kM, kN, int>;
  constexpr int kRows = Tile::kRows;
  const Weights& weights = args.weights;
  const int inputs = weights.inputs;
  uint8_t* const rows = dynamic_shared();
  auto* const steps = reinterpret_cast<float*>(rows + kRows * inputs);
  auto* const peaks = reinterpret_cast<uint32_t*>(steps + kRows);
  auto* const norm_copy = reinterpret_cast<float*>(peaks + kRows);
  const bool has_norm = args.norm.gain != nullptr;
  auto* const exchange = reinterpret_cast<int*>(norm_copy + (has_norm ? 2 * inputs : 0));

  const int slices = kM * kN <= 4 ? args.slices : 1;
  const int slice = warp_index() % slices;
  const int step_count = weights.steps / slices;
  const int first_step = slice * step_count;
  const int stride = static_cast<int>(blockDim.x) / kWarp / slices * Tile::kColumns;
  const int block_columns = args.groups * Tile::kColumns;
  const int padded = (weights.outputs + kPaddedOutputs - 1) / kPaddedOutputs * kPaddedOutputs;
  const int end = min(static_cast<int>(blockIdx.x + 1) * block_columns, padded);
  const int first_row = blockIdx.y * kHeight;
  int column = blockIdx.x * block_columns + warp_index() / slices * Tile::kColumns;

  Tile tile(weights, kHead || is_bf16(args.out.matrix));
  typename Tile::Step ring[kDepth];
  if (column < end) {
#pragma unroll
    for (int d = 0; d < kDepth; ++d) {
      if (d < step_count) tile.load(ring[d], column, first_step + d);
    }
    tile.load_columns(column);
    if constexpr (kM <= 2) {
      // What the ring cannot hold yet, into the cache.
      constexpr int kLinesPerStep = 8 * kStepBytes / 128;
      for (int line = kDepth * kLinesPerStep + lane_index(); line < step_count * kLinesPerStep;
           line += kWarp) {
#pragma unroll
        for (int n = 0; n < kN; ++n) {
          prefetch(static_cast<const uint8_t*>(weights.values) + 128 * line +
                   packed_offset(column + 8 * n, first_step * kStepBytes, weights.steps));
        }
      }
    }
  }
  if (threadIdx.x < kRows) peaks[threadIdx.x] = 0;
  if (has_norm) {
    for (int i = 4 * threadIdx.x; i < 2 * inputs; i += 4 * blockDim.x) {
      const float* source = i < inputs ? args.norm.gain + i : args.norm.bias + (i - inputs);
      *reinterpret_cast<float4*>(norm_copy + i) = __ldg(reinterpret_cast<const float4*>(source));
    }
    __syncthreads();
  }

  await_inputs();
  const RowNorm norm = {has_norm ? norm_copy : nullptr, norm_copy + inputs, args.norm.epsilon};
  quantize<(kHeight > 32  ? 4
            : kHeight > 8 ? 2
                          : 1)>(
      args.in, norm, first_row, kHeight, steps, [&](int row, int chunk, uint32_t word) {
        const uint32_t within = tile_offset<kRows>(row, 4 * lane_index());
        *reinterpret_cast<uint32_t*>(rows + within + chunk * kChunk * kRows) = word;
      });
  __syncthreads();

  const uint32_t first_rows = shared_address(rows) + first_step * kRows * kStepBytes;
  for (; column < end; column += stride) {
    const bool more = column + stride < end;
    tile.clear();
    for (int base = 0; base < step_count; base += kDepth) {
#pragma unroll
      for (int d = 0; d < kDepth; ++d) {
        const int step = base + d;
        if (d > 0 && d % 2 == 0 && step >= step_count) break;
        tile.multiply(first_rows + step * kRows * kStepBytes, ring[d]);
        // A slot that this group is done with takes the next group's first steps.
        const bool wraps = step + kDepth >= step_count;
        if (!wraps || more) {
          tile.load(ring[d], wraps ? column + stride : column,
                    first_step + (wraps ? d : step + kDepth));
        }
        if (kM > 2) pin_loads();
      }
    }
    if constexpr (kHead) {
      tile.mask_columns(column, args.allowed);
      summarise(tile, args.out.matrix, first_row, column / LogitGroup::kSize, steps);
    } else {
      if (slices > 1) join_slices(tile, exchange, slice, slices);
      if (slice == 0) {
        tile.template finish<kHeight>(args.out, first_row, column, steps,
                                      kM >= 4 && args.peaks.values != nullptr ? peaks : nullptr);
      }
    }
    if (more) tile.load_columns(column + stride);
  }

  if (kM >= 4 && args.peaks.values != nullptr) {
    __syncthreads();
    const int row = first_row + threadIdx.x;
    if (threadIdx.x < kRows && row < args.in.rows) {
      args.peaks.values[row * args.peaks.parts + blockIdx.x] = __uint_as_float(peaks[threadIdx.x]);
    }
  }
}

}  // namespace harken::cuda
