// Layer norm, and the rounding of rows for a product.
//
// One warp takes a row, and always sums it in the same order with the same roundings, so a row's
// result does not depend on which kernel prepares it.
#pragma once

#include "backends/cuda/kernels/common.cuh"

namespace harken::cuda {

constexpr int kChunk = 4 * kWarp;  // the columns that a warp loads at once

// The step between 8-bit values, which is NaN for a row that is not finite, and its inverse.
__device__ inline float step_of(float peak) { return fmaf(peak, 1.0F / 127, peak - peak); }
__device__ inline float inverse_step_of(float peak) {
  return peak > 1e-30F ? __fdividef(127, peak) : 0;
}

// Adding 1.5 * 2^23 leaves the nearest integer in the low bits, far faster than a conversion.
__device__ inline uint32_t round_to_int8(float4 x, float inverse_step) {
  const auto bits = [=](float value) {
    return __float_as_uint(fmaf(value, inverse_step, 0x1.8p23F));
  };
  return __byte_perm(__byte_perm(bits(x.x), bits(x.y), 0x40),
                     __byte_perm(bits(x.z), bits(x.w), 0x40), 0x5410);
}

__device__ inline float inverse_deviation(float squares, int columns, float epsilon) {
  return rsqrtf(fmaf(squares, __frcp_rn(static_cast<float>(columns)), epsilon));
}

__device__ inline float normalised(float x, float mean, float factor, float gain, float bias) {
  return fmaf(__fmul_rn(x - mean, factor), gain, bias);
}

__device__ inline float4 normalised(float4 x, float mean, float factor, float4 gain, float4 bias) {
  return {
      normalised(x.x, mean, factor, gain.x, bias.x), normalised(x.y, mean, factor, gain.y, bias.y),
      normalised(x.z, mean, factor, gain.z, bias.z), normalised(x.w, mean, factor, gain.w, bias.w)};
}

__device__ inline float add_values(float4 x, float sum) {
  return sum + ((x.x + x.y) + (x.z + x.w));
}

__device__ inline float add_squares(float4 x, float mean, float sum) {
  x = {x.x - mean, x.y - mean, x.z - mean, x.w - mean};
  return add_dot(x, x, sum);
}

__device__ inline float max_magnitude(float4 x, float peak) {
  return max_or_nan(
      peak, max_or_nan(max_or_nan(fabsf(x.x), fabsf(x.y)), max_or_nan(fabsf(x.z), fabsf(x.w))));
}

// A sum along a row. The even and the odd chunks meet last, since layer_end has them in two teams.
class RowSum {
 public:
  template <class Add>
  __device__ void update(int chunk, Add add) {
    const float sum = add(chunk % 2 == 0 ? even_ : odd_);
    even_ = chunk % 2 == 0 ? sum : even_;
    odd_ = chunk % 2 == 0 ? odd_ : sum;
  }

  // The first half of the warp gathers the even sums, and the second the odd ones.
  __device__ float total() const {
    const bool low = lane_index() < kWarp / 2;
    const float mine = (low ? even_ : odd_) + __shfl_xor_sync(~0U, low ? odd_ : even_, kWarp / 2);
    return across_lanes<kWarp, kWarp / 2>(across_lanes<kWarp / 2>(mine, Sum()), Sum());
  }

 private:
  float even_ = 0;
  float odd_ = 0;
};

__device__ inline const float4* lane_quad(const float* row, int chunk) {
  return reinterpret_cast<const float4*>(row) + chunk * kWarp + lane_index();
}

struct NormQuads {
  float4 gain;
  float4 bias;
};

__device__ inline NormQuads quads_of(const RowNorm& norm, int chunk) {
  return {*lane_quad(norm.gain, chunk), *lane_quad(norm.bias, chunk)};
}

// A norm in a warp's registers.
template <int kChunks>
struct HeldNorm : RowNorm {
  __device__ explicit HeldNorm(const RowNorm& norm) : RowNorm(norm) {
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) quads[chunk] = quads_of(norm, chunk);
  }
  NormQuads quads[kChunks];
};

template <int kChunks>
__device__ NormQuads quads_of(const HeldNorm<kChunks>& norm, int chunk) {
  return norm.quads[chunk];
}

// Starts to copy a norm to shared memory, and returns the copy.
__device__ inline RowNorm stage_norm(const RowNorm& norm, int columns, float* to) {
  if (norm.gain == nullptr) return {};
#pragma unroll 1
  for (int i = 4 * threadIdx.x; i < 2 * columns; i += 4 * blockDim.x) {
    start_copy(shared_address(to + i), i < columns ? norm.gain + i : norm.bias + (i - columns),
               true);
  }
  __builtin_assume(to != nullptr);
  return {to, to + columns, norm.epsilon};
}

// await_inputs() for a kernel that has staged a norm. If it starts early, it waits for the norm
// here, at no cost. Otherwise quantize() does, once rows are on their way too.
__device__ inline void await_rows(const RowNorm& staged) {
  if (kStartsEarly && staged.gain != nullptr) finish_copies();
  await_inputs();
}

// kCount rows in a warp's registers. Rows of up to kChunks chunks are loaded once, and longer ones
// again for each sweep. kExact promises just kChunks, and makes the sweeps free of branches.
template <class T, int kCount, int kChunks, bool kExact>
class RowWindow {
 public:
  static constexpr int kRows = kCount;

  RowWindow() = default;

  // Rows past the end of `in` repeat its last.
  __device__ RowWindow(const Matrix& in, int first_row)
      : chunks_(kExact ? kChunks : in.columns / kChunk) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const T* row = row_of<T>(in, min(first_row + r, in.rows - 1));
      rows_[r] = reinterpret_cast<const Quad<T>*>(row) + lane_index();
    }
    if (holds_all()) load(0);
  }

  __device__ int columns() const { return chunks_ * kChunk; }
  __device__ bool holds_all() const { return chunks_ <= kChunks; }

  // Asks the cache for the start of the rows that lie `elements` further on.
  __device__ void prefetch_later(int elements) const {
    constexpr int kLine = 128 / sizeof(T);
    if (lane_index() * kLine >= columns()) return;
#pragma unroll
    for (const Quad<T>* row : rows_) {
      prefetch(reinterpret_cast<const T*>(row - lane_index()) + elements + lane_index() * kLine);
    }
  }

  // Calls visit(row, chunk, quad) for this lane's quads.
  template <class Visit>
  __device__ void sweep(Visit visit) {
    for (int first = 0; first < chunks_; first += kChunks) {
      if (!holds_all()) load(first);
#pragma unroll
      for (int c = 0; c < kChunks; ++c) {
        if (first + c >= chunks_) break;
#pragma unroll
        for (int r = 0; r < kRows; ++r) {
          visit(r, first + c, quads_[r][c]);
        }
      }
    }
  }

 private:
  __device__ void load(int first) {
#pragma unroll
    for (int c = 0; c < kChunks; ++c) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        quads_[r][c] = first + c < chunks_ ? rows_[r][(first + c) * kWarp] : Quad<T>{};
      }
    }
  }

  int chunks_ = kChunks;
  const Quad<T>* rows_[kRows];
  Quad<T> quads_[kRows][kChunks];
};

// What normalised() needs to know of a window's rows.
template <int kRows, int kChunks, bool kExact>
__device__ void measure(RowWindow<float, kRows, kChunks, kExact>& window, float epsilon,
                        float (&means)[kRows], float (&factors)[kRows]) {
  const int columns = window.columns();
  RowSum sums[kRows];
  window.sweep([&](int r, int chunk, float4 x) {
    sums[r].update(chunk, [&](float sum) { return add_values(x, sum); });
  });
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    means[r] = __fmul_rn(sums[r].total(), __frcp_rn(static_cast<float>(columns)));
  }
  RowSum squares[kRows];
  window.sweep([&](int r, int chunk, float4 x) {
    squares[r].update(chunk, [&](float sum) { return add_squares(x, means[r], sum); });
  });
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    factors[r] = inverse_deviation(squares[r].total(), columns, epsilon);
  }
}

// Rounds a window's rows, sets steps[r], and calls store(r, chunk, four bytes).
template <int kRows, int kChunks, bool kExact, class Norm, class Store>
__device__ void quantize(RowWindow<float, kRows, kChunks, kExact>& window, const Norm& norm,
                         float* steps, Store store) {
  const bool has_norm = norm.gain != nullptr;
  float means[kRows] = {};
  float factors[kRows] = {};
  if (has_norm) measure(window, norm.epsilon, means, factors);
  const auto normalise = [&](int r, int chunk, float4& x) {
    const auto [gain, bias] = quads_of(norm, chunk);
    x = normalised(x, means[r], factors[r], gain, bias);
  };
  if (has_norm && window.holds_all()) window.sweep(normalise);

  float peaks[kRows] = {};
  window.sweep([&](int r, int chunk, float4 x) {
    if (has_norm && !window.holds_all()) normalise(r, chunk, x);
    peaks[r] = max_magnitude(x, peaks[r]);
  });
  float inverses[kRows];
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const float peak = __uint_as_float(warp_max(__float_as_uint(peaks[r])));
    if (lane_index() == 0) steps[r] = step_of(peak);
    inverses[r] = inverse_step_of(peak);
  }
  window.sweep([&](int r, int chunk, float4 x) {
    if (has_norm && !window.holds_all()) normalise(r, chunk, x);
    store(r, chunk, round_to_int8(x, inverses[r]));
  });
}

template <int kRows, int kChunks, bool kExact, class Store>
__device__ void quantize(RowWindow<Bf16, kRows, kChunks, kExact>& window, const RowNorm& /*norm*/,
                         float* steps, Store store) {
  uint32_t peaks[kRows] = {};
  window.sweep(
      [&](int r, int, uint2 x) { peaks[r] = max_magnitudes(max_magnitudes(peaks[r], x.x), x.y); });
  float inverses[kRows];
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const float peak = __uint_as_float(warp_max(larger_half(peaks[r])));
    if (lane_index() == 0) steps[r] = step_of(peak);
    inverses[r] = inverse_step_of(peak);
  }
  window.sweep(
      [&](int r, int chunk, uint2 x) { store(r, chunk, round_to_int8(widen(x), inverses[r])); });
}

// The block's warps round up to `count` rows from `first_row` on, short ones kAtOnce at a time, and
// call store(row - first_row, chunk, the lane's four bytes). Only f32 rows take a norm, which comes
// from stage_norm().
template <int kAtOnce, class Store>
__device__ void quantize(const Matrix& in, const RowNorm& norm, int first_row, int count, int warps,
                         float* steps, Store store) {
  const int rows = min(count, in.rows - first_row);
  const auto in_turn = [&]<class Window>(std::type_identity<Window>) {
    const int stride = warps * Window::kRows;
    const int first = warp_index() * Window::kRows;
#pragma unroll 1
    for (int row = first; row == first || row < rows; row += stride) {
      Window window(in, first_row + min(row, rows - 1));
      if (!kStartsEarly && row == first && norm.gain != nullptr) finish_copies();
      if (row >= rows) break;
      if (stride < count && row + stride + Window::kRows <= rows)
        window.prefetch_later(stride * in.stride);
      quantize(window, norm, steps + row,
               [&](int r, int chunk, uint32_t bytes) { store(row + r, chunk, bytes); });
      if (stride >= count) break;
    }
  };
  const int chunks = in.columns / kChunk;
  constexpr bool kIsShort = kAtOnce <= 2;  // only such tiles have room for the large models' rows
  if (!is_bf16(in)) {
    if (chunks == 4) return in_turn(std::type_identity<RowWindow<float, kAtOnce, 4, true>>());
    if constexpr (kIsShort) {
      if (chunks == 10) return in_turn(std::type_identity<RowWindow<float, 1, 10, true>>());
    }
    return in_turn(std::type_identity<RowWindow<float, 1, 10, false>>());
  }
  if constexpr (kIsShort) {
    if (chunks == 10) return in_turn(std::type_identity<RowWindow<Bf16, kAtOnce, 10, true>>());
  }
  if (chunks == 4) return in_turn(std::type_identity<RowWindow<Bf16, kAtOnce, 4, true>>());
  constexpr int kLongAtOnce = kAtOnce > 1 ? 2 : 1;
  if (chunks == 16) return in_turn(std::type_identity<RowWindow<Bf16, kLongAtOnce, 16, true>>());
  in_turn(std::type_identity<RowWindow<Bf16, 1, 16, false>>());
}

// out = round(norm(in)), a warp to a row. Shared memory holds the norm.
__device__ inline void prepare_int8(const PrepareArguments& args) {
  const RowNorm norm =
      stage_norm(args.norm, args.in.columns, reinterpret_cast<float*>(dynamic_shared()));
  await_rows(norm);
  const int first_row = blockIdx.x * kBlockWarps;
  const int row = first_row + warp_index();
  const bool packs = args.packs != 0;
  const int in_tile = packs ? row % kStreamedRows : 0;
  uint8_t* const out =
      static_cast<uint8_t*>(args.out.data) + static_cast<size_t>(row - in_tile) * args.out.stride +
      (packs ? tile_offset<kStreamedRows>(in_tile, packed_lane_byte()) : 4 * lane_index());
  const int chunk_bytes = packs ? kStreamedRows * kChunk : kChunk;
  quantize<1>(args.in, norm, first_row, kBlockWarps, kBlockWarps, args.out.scales + first_row,
              [&](int, int chunk, uint32_t bytes) {
                *reinterpret_cast<uint32_t*>(out + chunk * chunk_bytes) = bytes;
              });
}

// out = norm(in) at any width and alignment, padded with zeros. A warp takes a row, and reads it
// again from the cache for each sweep. `out` may be `in`.
template <class T>
__device__ void prepare_float(const PrepareArguments& args) {
  await_inputs();
  const int row = blockIdx.x * kBlockWarps + warp_index();
  if (row >= args.in.rows) return;
  const int columns = args.in.columns;
  const RowNorm& norm = args.norm;
  T* out = reinterpret_cast<T*>(static_cast<uint8_t*>(args.out.data) +
                                static_cast<size_t>(row) * args.out.stride);
  if (norm.gain != nullptr) {
    const float* in = row_of<float>(args.in, row);
    float sum = 0;
#pragma unroll 8
    for (int c = lane_index(); c < columns; c += kWarp) sum += in[c];
    const float mean = across_lanes(sum, Sum()) / static_cast<float>(columns);
    float squares = 0;
#pragma unroll 8
    for (int c = lane_index(); c < columns; c += kWarp) squares += (in[c] - mean) * (in[c] - mean);
    const float factor = inverse_deviation(across_lanes(squares, Sum()), columns, norm.epsilon);
    fill_row(
        columns, [&](int c) { return normalised(in[c], mean, factor, norm.gain[c], norm.bias[c]); },
        [&](int c, float value) { put(out[c], value); });
  } else {
    for (int c = lane_index(); c < columns; c += kWarp) put(out[c], element(args.in, row, c));
  }
  const int padded = args.out.bytes / static_cast<int>(sizeof(T));
  for (int c = columns + lane_index(); c < padded; c += kWarp) put(out[c], 0);
}

}  // namespace harken::cuda
