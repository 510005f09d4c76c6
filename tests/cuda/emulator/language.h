// As much of CUDA C++ as the kernels use, for an ordinary compiler.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "block.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __builtin_assume(condition) static_cast<void>(condition)
#define __shared__ static  // one block runs at a time
#define __align__(bytes) __attribute__((aligned(bytes)))

namespace harken::cuda {

using emulator::blockDim, emulator::blockIdx, emulator::gridDim, emulator::threadIdx;

template <class T>
struct alignas(2 * sizeof(T)) Two {
  T x, y;
};
template <class T>
struct alignas(4 * sizeof(T)) Four {
  T x, y, z, w;
};
struct float3 {
  float x, y, z;
};
using float2 = Two<float>;
using uint2 = Two<uint32_t>;
using float4 = Four<float>;
using int4 = Four<int>;
using uint4 = Four<uint32_t>;

template <class A, class B>
std::common_type_t<A, B> min(A a, B b) {
  return std::min<std::common_type_t<A, B>>(a, b);
}
template <class A, class B>
std::common_type_t<A, B> max(A a, B b) {
  return std::max<std::common_type_t<A, B>>(a, b);
}

inline float __uint_as_float(uint32_t bits) { return std::bit_cast<float>(bits); }
inline uint32_t __float_as_uint(float value) { return std::bit_cast<uint32_t>(value); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t choice) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (choice >> 4 * i & 7) & 0xFF) << 8 * i;
  return result;
}

template <class T>
T __ldg(const T* address) {
  return *address;
}
template <class T>
T __ldcg(const T* address) {
  return *address;
}

inline void __threadfence() {}
inline void atomicMax(uint32_t* address, uint32_t value) { *address = max(*address, value); }
inline uint32_t atomicInc(uint32_t* address, uint32_t last) {
  const uint32_t old = *address;
  *address = old >= last ? 0 : old + 1;
  return old;
}

inline void __syncwarp() { emulator::meet_warp(); }
inline void __syncthreads() { emulator::meet_block(false); }
inline int __syncthreads_count(bool vote) { return emulator::meet_block(vote); }
inline int __syncthreads_or(bool vote) { return emulator::meet_block(vote) > 0 ? 1 : 0; }

inline bool __any_sync(unsigned /*mask*/, bool vote) {
  const bool* votes = emulator::exchange(vote);
  return std::count(votes, votes + emulator::kLanes, true) > 0;
}

template <class T>
T __shfl_sync(unsigned /*mask*/, T value, unsigned lane) {
  return emulator::exchange(value)[lane % emulator::kLanes];
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned gap) {
  return __shfl_sync(mask, value, threadIdx.x ^ gap);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned gap) {
  const unsigned lane = threadIdx.x % emulator::kLanes;
  return __shfl_sync(mask, value, lane + gap < emulator::kLanes ? lane + gap : lane);
}

}  // namespace harken::cuda
// NOLINTEND(bugprone-reserved-identifier)
