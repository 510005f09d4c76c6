// out = finish(in W + bias) on tensor cores, for rows too long to stay in shared memory.
//   in    [rows, steps * 64 bytes], already int8 (Sum is int) or bf16 (Sum is float). With kRounds
//         it is bf16 whose peaks are known, and is rounded to 8 bits on its way in, which spares
//         a feed-forward block one pass over its widest matrix
//   grid  [outputs / (64 kN), rows / kRows], the eight warps side by side
//   shared  three stages of rows; their steps; the weight queues
// Rows pass through registers into the stage ahead of the products, while the one behind may still
// be in use.
#pragma once

#include "backends/cuda/kernels/rows.cuh"
#include "backends/cuda/kernels/warp_tile.cuh"

namespace harken::cuda {

template <int kRows, int kN, class Sum, bool kRounds>
__device__ void tiled_product(const TiledArguments& args) {
  using Tile = WarpTile<FastestSums<kRows, kN, Sum>>;
  constexpr int kLines = kRounds ? 2 : 1;  // of 128 bytes, that make a row's stage
  constexpr int kRowGap = kBlock / 8;
  constexpr int kMyRows = kRows / kRowGap;
  const auto staged = [](int stage) {
    return dynamic_shared() + stage % kTiledStages * kRows * kStageBytes;
  };
  auto* const steps = reinterpret_cast<float*>(staged(0) + kTiledStages * kRows * kStageBytes);

  const Weights& weights = args.weights;
  const int first_row = blockIdx.y * kRows;
  const int rows = min(kRows, args.out.matrix.rows - first_row);
  const int column = (blockIdx.x * kBlockWarps + warp_index()) * Tile::kColumns;

  Tile tile(weights, is_bf16(args.out.matrix));
  WeightQueue<Tile> queue(tile, steps + kRows, weights.steps, column, weights.outputs,
                          weights.outputs);
  await_inputs();

  const int my_row = threadIdx.x / 8;
  const int my_piece = threadIdx.x % 8;
  const uint8_t* const source = static_cast<const uint8_t*>(args.in.data) +
                                static_cast<size_t>(first_row) * args.in.stride + 16 * my_piece;
  uint4 pieces[kMyRows][kLines];
  float inverses[kMyRows];
  const auto fetch = [&](int stage) {
#pragma unroll
    for (int i = 0; i < kMyRows; ++i) {
      const uint32_t row = min(my_row + i * kRowGap, rows - 1);
      const uint8_t* from = source + (row * args.in.stride + stage * kLines * kStageBytes);
#pragma unroll
      for (int line = 0; line < kLines; ++line) {
        pieces[i][line] = __ldcg(reinterpret_cast<const uint4*>(from + line * kStageBytes));
      }
    }
  };
  const auto store = [&](int stage) {
    uint8_t* const first = staged(stage) + tile_offset<kRows>(my_row, my_piece * 16 / kLines);
#pragma unroll
    for (int i = 0; i < kMyRows * kLines; ++i) {
      uint8_t* const to = first + (i / kLines * kRowGap + i % kLines * kRows) * kStepBytes;
      const uint4 piece = pieces[i / kLines][i % kLines];
      if constexpr (kRounds) {
        const float inverse = inverses[i / kLines];
        *reinterpret_cast<uint2*>(to) = {round_to_int8(widen(uint2{piece.x, piece.y}), inverse),
                                         round_to_int8(widen(uint2{piece.z, piece.w}), inverse)};
      } else {
        *reinterpret_cast<uint4*>(to) = piece;
      }
    }
    Tile::publish_rows();
  };

  const int last = weights.steps / 2 - 1;
  fetch(0);
  if constexpr (std::is_same_v<Sum, int>) {
    const auto row_at = [&](int i) { return first_row + min(my_row + i * kRowGap, rows - 1); };
    float peaks[kMyRows] = {};
#pragma unroll 1
    for (int part = my_piece; kRounds && part < args.peaks.parts; part += 8) {
#pragma unroll
      for (int i = 0; i < kMyRows; ++i) {
        peaks[i] = max_or_nan(peaks[i], args.peaks.values[row_at(i) * args.peaks.parts + part]);
      }
    }
#pragma unroll
    for (int i = 0; i < kMyRows; ++i) {
      const float peak = kRounds ? across_lanes<8>(peaks[i], max_or_nan) : 0;
      const float step = kRounds ? step_of(peak) : args.in.scales[row_at(i)];
      inverses[i] = inverse_step_of(peak);
      if (my_piece == 0) steps[my_row + i * kRowGap] = step;
    }
  }
  store(0);
  fetch(min(1, last));
  tile.clear();

  // Past the end the loop fetches the last stage again, which keeps it free of branches.
#pragma unroll 1
  for (int stage = 0; stage <= last; ++stage) {
    if (stage == last - 1) tile.prefetch_addends(args.out, first_row, column);
    typename Tile::Step first, second;
    queue.pop(first);
    __syncthreads();
    tile.multiply(shared_address(staged(stage)), first);
    store(stage + 1);
    fetch(min(stage + 2, last));
    queue.pop(second);
    tile.multiply(shared_address(staged(stage)) + kRows * kStepBytes, second);
  }
  tile.settle();
  if (column >= weights.outputs) return;
  tile.load_columns(column);
  tile.finish(args.out, first_row, column, steps);
}

// Puts weights in the packed order, a thread to a word. Padding becomes zero.
__device__ inline void pack_weights(const PackArguments& args) {
  await_inputs();
  const Weights& weights = args.weights;
  const int output = blockIdx.x * kBlockWarps + warp_index();
  for (int byte = 4 * lane_index(); byte < weights.steps * kStepBytes; byte += 4 * kWarp) {
    uint32_t word = 0;
    if (__CUDA_ARCH__ < 800 || weights.format == Format::kPackedInt8) {
      // Int8Matrix's order: [outputs / 16][inputs / 4][16] words.
      const size_t panel = static_cast<size_t>(output / 16) * weights.inputs * 4;
      word = static_cast<const uint32_t*>(args.source)[panel + byte * 4 + output % 16];
    } else if (output < weights.outputs) {
      const float* row =
          static_cast<const float*>(args.source) + static_cast<size_t>(output) * weights.inputs;
      const int i = byte / 2;
      word = pack_bf16(i < weights.inputs ? row[i] : 0, i + 1 < weights.inputs ? row[i + 1] : 0);
    }
    *reinterpret_cast<uint32_t*>(static_cast<uint8_t*>(weights.values) +
                                 packed_offset(output, byte, weights.steps)) = word;
  }
}

}  // namespace harken::cuda
