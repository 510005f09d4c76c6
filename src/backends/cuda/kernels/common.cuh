// Element access and reductions that all kernels share.
#pragma once

#include <cfloat>
#include <type_traits>

#include "backends/cuda/kernels/arguments.h"
#include "backends/cuda/kernels/instructions.cuh"

namespace harken::cuda {

constexpr float kLog2E = 1.44269504F;

// Pascal and Volta have no 8-bit tensor cores, and multiply four bytes at a time.
constexpr bool kHasMma = __CUDA_ARCH__ >= 750;

// Where a step's 4-byte word lies in a packed row. For tensor cores the words are transposed, so
// that one 16-byte load is a lane's share of two mma instructions.
__device__ constexpr int packed_word(int word) { return kHasMma ? word % 4 * 4 + word / 4 : word; }

// From sm_90 on, a kernel starts before its inputs exist, and adding to memory needs no load.
constexpr bool kStartsEarly = __CUDA_ARCH__ >= 900;
constexpr bool kAddsInMemory = __CUDA_ARCH__ >= 900;

// A tile lies as [steps][rows][64 bytes], with the 16-byte pieces of a row permuted so that eight
// rows' pieces fall in different banks. It is also wgmma's 64-byte swizzle.
template <int kRows>
__device__ uint32_t tile_offset(uint32_t row, uint32_t byte) {
  return (byte / kStepBytes * kRows + row) * kStepBytes + (byte % kStepBytes ^ (row & 6) << 3);
}

// An output's row in its tile. Each 16 are so mixed that wgmma leaves a lane four neighbours.
__device__ constexpr uint32_t packed_row(uint32_t output) {
  return (output & 0x71) | (output & 2) << 2 | (output & 12) >> 1;
}

// Packed weights lie as tiles of 128 outputs, and so can be copied to shared memory as they are.
__device__ inline size_t packed_offset(uint32_t output, uint32_t byte, uint32_t steps) {
  const uint32_t place = (byte & ~0x3CU) | 4 * packed_word(static_cast<int>(byte % kStepBytes / 4));
  return static_cast<size_t>(output / kPaddedOutputs * steps) * (kPaddedOutputs * kStepBytes) +
         tile_offset<kPaddedOutputs>(packed_row(output), place);
}

struct Bf16 {
  uint16_t bits;
};

// Four neighbouring elements, as they lie in memory.
template <class T>
using Quad = std::conditional_t<std::is_same_v<T, float>, float4, uint2>;

__device__ inline int lane_index() { return static_cast<int>(threadIdx.x % kWarp); }
__device__ inline int warp_index() { return static_cast<int>(threadIdx.x / kWarp); }

// Where a lane's word of a row's first 128 bytes lies, if the row is in the weights' order.
__device__ inline int packed_lane_byte() {
  return lane_index() / 16 * kStepBytes + 4 * packed_word(lane_index() % 16);
}

template <class T>
__device__ T* row_of(const Matrix& matrix, int row) {
  return static_cast<T*>(matrix.data) + static_cast<size_t>(row) * matrix.stride;
}

__device__ inline bool is_bf16(const Matrix& matrix) {
  return __CUDA_ARCH__ >= 800 && matrix.type == Type::kBF16;
}

__device__ inline float low_half(uint32_t pair) { return __uint_as_float(pair << 16); }
__device__ inline float high_half(uint32_t pair) { return __uint_as_float(pair & 0xFFFF0000U); }

__device__ inline uint32_t max_magnitudes(uint32_t peaks, uint32_t pair) {
  return max_pairs(peaks, pair & 0x7FFF7FFFU);
}

// The larger of the two magnitudes that max_magnitudes() gathered, as the bits of an f32.
__device__ inline uint32_t larger_half(uint32_t peaks) {
  return max(peaks << 16, peaks & 0xFFFF0000U);
}

__device__ inline float4 widen(float4 quad) { return quad; }
__device__ inline float4 widen(uint2 quad) {
  return {low_half(quad.x), high_half(quad.x), low_half(quad.y), high_half(quad.y)};
}

__device__ inline void put(float& to, float value) { to = value; }
__device__ inline void put(Bf16& to, float value) {
  to.bits = static_cast<uint16_t>(pack_bf16(value, 0));
}

__device__ inline float element(const Matrix& matrix, int row, int column) {
  return is_bf16(matrix) ? low_half(row_of<Bf16>(matrix, row)[column].bits)
                         : row_of<float>(matrix, row)[column];
}

__device__ inline void set_element(const Matrix& matrix, int row, int column, float value) {
  if (is_bf16(matrix)) {
    put(row_of<Bf16>(matrix, row)[column], value);
  } else {
    row_of<float>(matrix, row)[column] = value;
  }
}

__device__ inline float4 multiply_add(float4 a, float4 b, float4 c) {
  return {fmaf(a.x, b.x, c.x), fmaf(a.y, b.y, c.y), fmaf(a.z, b.z, c.z), fmaf(a.w, b.w, c.w)};
}

__device__ inline float4 add_quads(float4 a, float4 b) {
  return {__fadd_rn(a.x, b.x), __fadd_rn(a.y, b.y), __fadd_rn(a.z, b.z), __fadd_rn(a.w, b.w)};
}

__device__ inline void store_quad(bool wanted, float* to, float4 quad) {
  store_if<4>(wanted, to,
              {__float_as_uint(quad.x), __float_as_uint(quad.y), __float_as_uint(quad.z),
               __float_as_uint(quad.w)});
}

// Adds four values to memory that no one else writes. A card that must load the old ones does so
// in fetch(), which can come early.
class Addend {
 public:
  __device__ void fetch(bool wanted, const float* address) {
    if (!kAddsInMemory) old_ = wanted ? __ldg(reinterpret_cast<const float4*>(address)) : float4{};
  }
  __device__ void add(bool wanted, float* address, float4 value) const {
#if __CUDA_ARCH__ >= 900
    add_in_memory(wanted, address, value);
#else
    store_quad(wanted, address, add_quads(old_, value));
#endif
  }

 private:
  float4 old_;
};

// An output of an 8-bit product. Every kernel finds it so, and therefore with the same bits.
__device__ inline float scaled_sum(int sum, float step, float scale, float bias) {
  return fmaf(static_cast<float>(sum), __fmul_rn(step, scale), bias);
}

__device__ inline float gelu(float x) {
  const float half = 0.5F * x;
  return fmaf(half, erff(x * 0.70710678F), half);
}

// For a result in bf16. It is within 0.0005 of gelu(), at a fifth of the instructions.
__device__ inline float rough_gelu(float x) {
  const float half = 0.5F * x;
  return fmaf(half, fast_tanh(__fmul_rn(x, fmaf(__fmul_rn(x, x), 0.03567741F, 0.79788456F))), half);
}

__device__ inline float add_dot(float4 a, float4 b, float sum) {
  return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

// A warp calls store(c, load(c)) for each column. Loads come in runs, since the compiler may not
// move one past a store that could alias it.
template <int kRun = 8, class Load, class Store>
__device__ void fill_row(int columns, Load load, Store store) {
#pragma unroll 1
  for (int first = lane_index(); first < columns; first += kRun * kWarp) {
    float values[kRun];
#pragma unroll
    for (int i = 0; i < kRun; ++i)
      values[i] = load(first + i * kWarp < columns ? first + i * kWarp : first);
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (first + i * kWarp < columns) store(first + i * kWarp, values[i]);
    }
  }
}

struct Sum {
  __device__ float operator()(float a, float b) const { return __fadd_rn(a, b); }
};

struct Max {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
  __device__ uint64_t operator()(uint64_t a, uint64_t b) const { return a > b ? a : b; }
};

// Combines the lanes whose indices differ only in the bits from kLowest up to, but not including,
// kLanes. All of them get the result.
template <int kLanes = kWarp, int kLowest = 1, class T, class Combine>
__device__ T across_lanes(T value, Combine combine) {
#pragma unroll
  for (int gap = kLanes / 2; gap >= kLowest; gap /= 2) {
    value = combine(value, __shfl_xor_sync(~0U, value, gap));
  }
  return value;
}

// For a block of kBlock threads, all of which get the result.
template <class T, class Combine>
__device__ T across_block(T value, Combine combine) {
  __shared__ T partials[kBlockWarps];
  value = across_lanes(value, combine);
  __syncthreads();
  if (lane_index() == 0) partials[warp_index()] = value;
  __syncthreads();
  return across_lanes<kBlockWarps>(partials[lane_index() % kBlockWarps], combine);
}

// True in the last of `blocks` blocks to get here, which may then read what the others wrote.
__device__ inline bool arrives_last(uint32_t* arrivals, uint32_t blocks) {
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicInc(arrivals, blocks - 1) == blocks - 1;  // which wraps back to zero
    if (last) __threadfence();
  }
  return __syncthreads_or(last) != 0;
}

}  // namespace harken::cuda
