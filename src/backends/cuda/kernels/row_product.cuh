// out = finish(round(norm(in)) W + bias) in int8 for a decoder's lone row, where a launch is all
// latency. The whole block rounds the row, and all its weights wait in registers.
//   grid    [outputs / (64 / slices), rows]: 4 * slices lanes share an output
//   shared  the rounded row
#pragma once

#include "backends/cuda/kernels/rows.cuh"
#include "backends/cuda/kernels/warp_tile.cuh"

namespace harken::cuda {

// A thread's quads of the block's row.
template <bool kNormed>
class RowShare {
 public:
  __device__ explicit RowShare(const ResidentArguments& args) : args_(args) {
#pragma unroll
    for (int i = 0; kNormed && i < kQuads; ++i) {
      if (has(i)) norm_[i] = quads_of(args.norm, chunk(i));
    }
  }

  // meanwhile() runs once the loads are on their way.
  template <class Work>
  __device__ void load(Work meanwhile) {
    const auto quad = [&]<class T>(const T* row, int i) {
      return has(i) ? widen(reinterpret_cast<const Quad<T>*>(row)[i * kBlock + threadIdx.x])
                    : float4{};
    };
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      quads_[i] = !kNormed && is_bf16(args_.in) ? quad(row_of<Bf16>(args_.in, blockIdx.y), i)
                                                : quad(row_of<float>(args_.in, blockIdx.y), i);
    }
    if constexpr (kNormed) {
      const int chunks = args_.weights.inputs / kChunk;
      if (chunks == 4) return normalise<RowWindow<float, 1, 4, true>>(meanwhile);
      if (chunks == 10) return normalise<RowWindow<float, 1, 10, true>>(meanwhile);
      normalise<RowWindow<float, 1, 8, false>>(meanwhile);
    } else {
      meanwhile();
    }
  }

  // Leaves the row in shared memory, in the weights' order, and returns its step.
  __device__ float round() const {
    __shared__ uint32_t peaks[kBlockWarps];
    float peak = 0;
#pragma unroll
    for (const float4 quad : quads_) peak = max_magnitude(quad, peak);
    const uint32_t of_warp = warp_max(__float_as_uint(peak));
    if (lane_index() == 0) peaks[warp_index()] = of_warp;
    __syncthreads();
    peak = __uint_as_float(warp_max(peaks[lane_index() % kBlockWarps]));
    const float inverse = inverse_step_of(peak);
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      uint8_t* const to = dynamic_shared() + chunk(i) * kChunk + packed_lane_byte();
      if (has(i)) *reinterpret_cast<uint32_t*>(to) = round_to_int8(quads_[i], inverse);
    }
    __syncthreads();
    return step_of(peak);
  }

 private:
  static constexpr int kQuads = row_quads(kNormed);

  __device__ static int chunk(int i) { return i * kBlockWarps + warp_index(); }
  __device__ bool has(int i) const { return chunk(i) * kChunk < args_.weights.inputs; }

  // Each warp measures the whole row, to sum it in the order that other kernels do.
  template <class Window, class Work>
  __device__ void normalise(Work meanwhile) {
    Window window(args_.in, blockIdx.y);
    meanwhile();
    float mean[1];
    float factor[1];
    measure(window, args_.norm.epsilon, mean, factor);
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      if (has(i)) quads_[i] = normalised(quads_[i], *mean, *factor, norm_[i].gain, norm_[i].bias);
    }
  }

  const ResidentArguments& args_;
  NormQuads norm_[kQuads] = {};
  float4 quads_[kQuads];
};

template <bool kNormed>
__device__ void row_product(const ResidentArguments& args) {
  constexpr int kTileBytes = kPaddedOutputs * kStepBytes;
  const Weights& weights = args.weights;
  const int slices = args.slices;
  const uint32_t column = (blockIdx.x * kBlock + threadIdx.x) / 4 >> (slices / 4 + 1);  // ÷ slices
  const int first_step = threadIdx.x / 4 & (slices - 1);
  const int piece = threadIdx.x % 4 * 16;
  const uint8_t* const source =
      static_cast<const uint8_t*>(weights.values) +
      (column / kPaddedOutputs * weights.steps + first_step) * kTileBytes +
      tile_offset<kPaddedOutputs>(packed_row(column), piece);
  uint4 held[kRowSteps] = {};
  const auto load_steps = [&] {
#pragma unroll
    for (int i = 0; i < kRowSteps; ++i) {
      if (first_step + i * slices < weights.steps)
        held[i] = load_weights(source + i * slices * kTileBytes);
    }
  };
  RowShare<kNormed> row(args);
  const float scale = weights.scales[column];
  const float bias = weights.bias[column];
  if (kStartsEarly) load_steps();
  await_inputs();
  const Output& out = args.out;
  const bool finishes = first_step == 0 && piece == 0 && column < weights.outputs;
  const bool adds = out.finish == Finish::kAdd;
  const float addend = finishes && adds ? row_of<float>(out.matrix, blockIdx.y)[column] : 0;
  row.load([&] {
    pin_loads();
    if (!kStartsEarly) load_steps();
    pin_loads();
  });
  const float step = row.round();

  int sums[2] = {};
#pragma unroll
  for (int i = 0; i < kRowSteps; ++i) {
    const int at = min(first_step + i * slices, weights.steps - 1) * kStepBytes + piece;
    const uint4 a = *reinterpret_cast<const uint4*>(dynamic_shared() + at);
    const uint4 b = held[i];
    sums[0] = dot_bytes(a.x, b.x, dot_bytes(a.y, b.y, sums[0]));
    sums[1] = dot_bytes(a.z, b.z, dot_bytes(a.w, b.w, sums[1]));
  }
  int sum = sums[0] + sums[1];
#pragma unroll
  for (int gap = 1; gap < kWarp; gap *= 2) {
    if (gap < 4 * slices) sum += __shfl_xor_sync(~0U, sum, gap);
  }
  if (!finishes) return;
  const float value = scaled_sum(sum, step, scale, bias);
  if (adds) {
    row_of<float>(out.matrix, blockIdx.y)[column] = __fadd_rn(value, addend);
  } else {
    finish_element(out, blockIdx.y, column, value);
  }
}

}  // namespace harken::cuda
