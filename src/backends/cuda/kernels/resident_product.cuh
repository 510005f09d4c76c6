// out = finish(round(norm(in)) W + bias) in int8, in one launch.
//   in      [rows, inputs] f32 or bf16. A block norms and rounds kHeight whole rows into shared
//           memory, where they stay while its warps take groups of columns in turn
//   grid    [blocks across, row tiles]
//   shared  the rows; their steps and peaks; the norm; sliced groups' sums, or weight queues
// Warps never meet at a barrier between groups, so one's stores overlap another's products.
#pragma once

#include "backends/cuda/kernels/rows.cuh"
#include "backends/cuda/kernels/warp_tile.cuh"

namespace harken::cuda {

// A block's rows, and the columns that each of its warps takes.
template <int kHeight, class Tile>
struct ResidentBlock {
  __device__ ResidentBlock(const ResidentArguments& arguments, int slices)
      : args(arguments),
        steps(reinterpret_cast<float*>(dynamic_shared() + Tile::kRows * args.weights.inputs)),
        peaks(reinterpret_cast<uint32_t*>(steps + Tile::kRows)),
        norm(stage_norm(args.norm, args.weights.inputs, steps + 2 * Tile::kRows)),
        spare(steps + 2 * Tile::kRows + (args.norm.gain != nullptr ? 2 * args.weights.inputs : 0)),
        first_row(blockIdx.y * kHeight),
        first_column((blockIdx.x * args.groups + warp_index() / slices) * Tile::kColumns),
        stride(args.warps / slices * Tile::kColumns),
        end(min(static_cast<int>(blockIdx.x + 1) * args.groups * Tile::kColumns,
                (args.weights.outputs + kPaddedOutputs - 1) / kPaddedOutputs * kPaddedOutputs)) {}

  __device__ static void store_word(int row, int chunk, uint32_t word) {
    const uint32_t within = tile_offset<Tile::kRows>(row, 4 * lane_index());
    *reinterpret_cast<uint32_t*>(dynamic_shared() + within + chunk * kChunk * Tile::kRows) = word;
  }

  __device__ void round_rows() const {
    quantize<rows_at_once(kHeight)>(args.in, norm, first_row, kHeight, args.warps, steps,
                                    [](auto... word) { store_word(word...); });
    Tile::publish_rows();
    __syncthreads();
  }

  __device__ static uint32_t rows_at(int step) {
    return shared_address(dynamic_shared()) + step * Tile::kRows * kStepBytes;
  }

  // What a CTC head keeps of a group of logits.
  __device__ void summarise(Tile& tile, int column) const {
    const Matrix& out = args.out.matrix;
    tile.mask_columns(column, args.allowed);
    tile.for_each_row(steps, [&](int, int row, const float(&logits)[8]) {
      float peak = -FLT_MAX;
#pragma unroll
      for (const float logit : logits) peak = fmaxf(peak, logit);
      peak = across_lanes<4>(peak, Max());
      float mass = 0;
#pragma unroll
      for (const float logit : logits) mass += fast_exp2((logit - peak) * kLog2E);
      mass = across_lanes<4>(mass, Sum());
      store_if<2>(lane_index() % 4 == 0 && first_row + row < out.rows,
                  row_of<LogitGroup>(out, first_row + row) + column / LogitGroup::kSize,
                  {__float_as_uint(peak), __float_as_uint(mass)});
    });
  }

  const ResidentArguments& args;
  float* const steps;
  uint32_t* const peaks;
  const RowNorm norm;
  void* const spare;
  const int first_row;
  const int first_column;
  const int stride;
  const int end;
};

// Leaves the total of `slices` neighbouring warps' sums in the first of them.
template <class Tile>
__device__ void join_slices(Tile& tile, void* memory, int slice, int slices) {
  constexpr int kSums = Tile::kLaneRows * Tile::kValues;
  const auto sum = [&](int i) -> int& { return tile.at(i / Tile::kValues, i % Tile::kValues); };
  int* mine = static_cast<int*>(memory) + warp_index() * kSums * kWarp + lane_index();
  if (slice != 0) {
#pragma unroll
    for (int i = 0; i < kSums; ++i) mine[i * kWarp] = sum(i);
  }
  __syncthreads();
  if (slice != 0) return;
  for (int other = 1; other < slices; ++other) {
#pragma unroll
    for (int i = 0; i < kSums; ++i) sum(i) += mine[(other * kSums + i) * kWarp];
  }
}

// For few rows, when a launch is nearly all latency. kDepth steps of weights are on their way to
// registers before the inputs exist, and long rows may be sliced among warps.
template <int kHeight, int kN, int kDepth, bool kHead = false>
__device__ void short_product(const ResidentArguments& args) {
  using Tile = WarpTile<MmaSums<kHeight, kN, int>>;
  const int slices = kHeight <= kTallestSliced ? args.slices : 1;
  const int slice = warp_index() % slices;
  const int steps = args.weights.steps / slices;
  const int first_step = slice * steps;
  const ResidentBlock<kHeight, Tile> block(args, slices);
  int column = block.first_column;

  Tile tile(args.weights, kHead || is_bf16(args.out.matrix));
  typename Tile::Step ring[kDepth];
  if (column < block.end) {
#pragma unroll
    for (int d = 0; d < kDepth; ++d) {
      if (d < steps) tile.load(ring[d], column, first_step + d);
    }
    tile.load_columns(column);
    // What the ring cannot hold yet, into the cache.
    tile.prefetch_steps(column, first_step + kDepth, first_step + steps);
  }
  await_rows(block.norm);
  block.round_rows();

  for (; column < block.end; column += block.stride) {
    const bool more = column + block.stride < block.end;
    tile.clear();
    for (int base = 0; base < steps; base += kDepth) {
#pragma unroll
      for (int d = 0; d < kDepth; ++d) {
        const int step = base + d;
        if (d > 0 && d % 2 == 0 && step >= steps) break;
        tile.multiply(block.rows_at(first_step + step), ring[d]);
        // A slot that this group is done with takes the next group's first steps.
        const bool wraps = step + kDepth >= steps;
        if (!wraps || more) {
          tile.load(ring[d], wraps ? column + block.stride : column,
                    first_step + (wraps ? d : step + kDepth));
        }
      }
    }
    tile.settle();
    if constexpr (kHead) {
      block.summarise(tile, column);
    } else {
      if (slices > 1) join_slices(tile, block.spare, slice, slices);
      if (slice == 0) tile.finish(args.out, block.first_row, column, block.steps);
    }
    if (more) tile.load_columns(column + block.stride);
  }
}

// short_product for the two usual lengths of row, with all that can be known compiled in. Such a
// launch is one chain of instructions, and the shorter chain saved a sixth of a layer's time. A
// warp has one group of columns and 512 bytes of their length, all in its registers at once.
template <LeanForm kForm, int kHeight, int kN, int kWarps>
__device__ void lean_product(ResidentArguments args) {
  using Tile = WarpTile<MmaSums<kHeight, kN, int>>;
  constexpr bool kAdds = kForm != LeanForm::kNormed;
  constexpr int kSlices = inputs_of(kForm) / kLeanWidth;
  constexpr int kSteps = kLeanWidth / kStepBytes;
  args.weights.inputs = inputs_of(kForm);
  args.weights.steps = kSlices * kSteps;
  args.warps = kWarps;
  args.groups = kWarps / kSlices;
  args.in.columns = inputs_of(kForm);
  args.in.type = kAdds ? Type::kBF16 : Type::kF32;
  if (kAdds) args.norm = {};
  __builtin_assume(kAdds || args.norm.gain != nullptr);
  __builtin_assume(threadIdx.x < kWarps * kWarp);
  const ResidentBlock<kHeight, Tile> block(args, kSlices);
  const int slice = warp_index() % kSlices;

  Tile tile(args.weights, !kAdds);
  typename Tile::Step weights[kSteps];
  const auto load_steps = [&](int first, int end) {
#pragma unroll
    for (int d = first; d < end; ++d) tile.load(weights[d], block.first_column, slice * kSteps + d);
  };
  // A warp's rows: all the short ones at once, and long ones one at a time.
  constexpr int kWindows = kSlices == 1 ? 1 : kHeight / kWarps;
  using Window = RowWindow<std::conditional_t<kAdds, Bf16, float>, kHeight / kWarps / kWindows,
                           inputs_of(kForm) / kChunk, true>;
  const int my_row = warp_index() * (kHeight / kWarps);
  const auto round = [&](Window& window, int row) {
    quantize(window, block.norm, block.steps + row,
             [&](int r, int chunk, uint32_t word) { block.store_word(row + r, chunk, word); });
  };

  // Weights that come ahead of the rows delay them, unless the kernel starts early. So they queue
  // behind the rows, as far as the registers allow, and arrive while those are rounded.
  constexpr int kAhead = !kStartsEarly ? 0 : kWindows == 1 ? 6 : 2;
  constexpr int kBehind = kWindows > 1 ? 3 : kAdds ? kSteps : kAhead > 4 ? kAhead : 4;
  load_steps(0, kAhead);
  if (kStartsEarly) tile.load_columns(block.first_column);
  await_rows(block.norm);
  Window first(args.in, block.first_row + my_row);
  Window last = kWindows == 1 ? first : Window(args.in, block.first_row + my_row + 1);
  pin_loads();
  load_steps(kAhead, kBehind);
  if (!kStartsEarly) tile.load_columns(block.first_column);
  const auto fetch_addends = [&] {
    if (kAdds && slice == 0)
      tile.fetch_addends(args.out.matrix, block.first_row, block.first_column);
  };
  if (kSlices == 1) fetch_addends();
  pin_loads();
  if (!kStartsEarly && !kAdds) finish_copies();
  round(first, my_row);
  load_steps(kBehind, kSteps);
  if constexpr (kWindows > 1) {
    pin_loads();
    round(last, my_row + 1);
  }
  if (kSlices > 1) fetch_addends();
  __syncthreads();
  tile.clear();
#pragma unroll
  for (int d = 0; d < kSteps; ++d) tile.multiply(block.rows_at(slice * kSteps + d), weights[d]);
  tile.settle();
  if (kSlices > 1) join_slices(tile, block.spare, slice, kSlices);
  if (slice != 0) return;
  if constexpr (kAdds) {
    tile.template add_to<true>(args.out.matrix, block.first_row, block.first_column, block.steps);
  } else if (args.out.finish == Finish::kGelu) {
    tile.store_bf16(args.out.matrix, block.first_row, block.first_column, block.steps,
                    [](float x) { return rough_gelu(x); });
  } else {
    const float least = args.out.finish == Finish::kRelu ? 0 : -INFINITY;
    tile.store_bf16(args.out.matrix, block.first_row, block.first_column, block.steps,
                    [&](float x) { return max_or_nan(x, least); });
  }
}

// For many rows. A head's groups must be summed as short_product sums them, so it keeps to
// mma.sync.
template <int kHeight, bool kHead = false>
__device__ void tall_product(const ResidentArguments& args) {
  using Tile =
      WarpTile<std::conditional_t<kHead, MmaSums<kHeight, 4, int>, FastestSums<kHeight, 4, int>>>;
  const ResidentBlock<kHeight, Tile> block(args, 1);
  const Matrix& out = args.out.matrix;
  const int rows = min(kHeight, out.rows - block.first_row);
  Tile tile(args.weights, kHead || is_bf16(out));
  WeightQueue<Tile> queue(tile, block.spare, args.weights.steps, block.first_column, block.stride,
                          block.end);
  if (threadIdx.x < kHeight) block.peaks[threadIdx.x] = 0;
  await_rows(block.norm);
  block.round_rows();

  for (int column = block.first_column; column < block.end; column += block.stride) {
    tile.prefetch_addends(args.out, block.first_row, column);
    tile.load_columns(column);
    tile.clear();
#pragma unroll 1
    for (int step = 0; step < args.weights.steps; step += 2) {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        typename Tile::Step weights;
        queue.pop(weights);
        tile.multiply(block.rows_at(step + i), weights);
      }
    }
    tile.settle();
    if constexpr (kHead) {
      block.summarise(tile, column);
    } else {
      tile.template finish<true>(args.out, block.first_row, column, block.steps);
    }
  }

  if (kHead || args.peaks.values == nullptr) return;
  tile.share_peaks(block.peaks);
  __syncthreads();
  if (threadIdx.x < rows) {
    args.peaks.values[(block.first_row + threadIdx.x) * args.peaks.parts + blockIdx.x] =
        __uint_as_float(block.peaks[threadIdx.x]);
  }
}

}  // namespace harken::cuda
