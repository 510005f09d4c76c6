// Stands in for the file of the same name, with each instruction as the PTX manual defines it.
#pragma once

#include <array>
#include <cstring>

#include "base/numeric.h"
#include "language.h"

namespace harken::cuda {

inline void await_inputs() { emulator::note_await(); }
inline uint8_t* dynamic_shared() { return emulator::shared_memory(); }
inline void prefetch(const void* /*address*/) {}
inline void pin_loads() { __syncwarp(); }
inline uint4 load_weights(const void* address) { return *static_cast<const uint4*>(address); }

// All shared memory is static data of this library, so a distance of 32 bits reaches it.
inline uint32_t shared_address(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(dynamic_shared());
}
inline uint4* shared_pointer(uint32_t address) {
  return reinterpret_cast<uint4*>(reinterpret_cast<intptr_t>(dynamic_shared()) +
                                  static_cast<int32_t>(address));
}

template <class T>
T load_shared(uint32_t address) {
  return *reinterpret_cast<const T*>(shared_pointer(address));
}

inline int dot_bytes(int a, int b, int sum) {
  for (int i = 0; i < 32; i += 8) sum += static_cast<int8_t>(a >> i) * static_cast<int8_t>(b >> i);
  return sum;
}

inline int dot_shorts(uint2 shorts, uint32_t bytes, int sum) {
  const auto numbers = std::bit_cast<std::array<int16_t, 4>>(shorts);
  for (int i = 0; i < 4; ++i) sum += numbers[i] * static_cast<int8_t>(bytes >> 8 * i);
  return sum;
}

inline void load_fragments(uint32_t (&out)[4], uint32_t address) {
  const unsigned lane = threadIdx.x % 32;
  const auto* rows =
      emulator::exchange(std::bit_cast<std::array<uint32_t, 4>>(*shared_pointer(address)));
  for (int i = 0; i < 4; ++i) out[i] = rows[8 * i + lane / 4][lane % 4];
}

inline void load_fragments_transposed(uint32_t (&out)[4], uint32_t address) {
  const unsigned lane = threadIdx.x % 32;
  const auto* rows =
      emulator::exchange(std::bit_cast<std::array<uint16_t, 8>>(*shared_pointer(address)));
  for (int i = 0; i < 4; ++i) {
    const auto* pair = rows + 8 * i + lane % 4 * 2;
    out[i] = pair[0][lane / 4] | uint32_t{pair[1][lane / 4]} << 16;
  }
}

inline float low_bf16(uint32_t pair) { return __uint_as_float(pair << 16); }
inline float high_bf16(uint32_t pair) { return __uint_as_float(pair & 0xFFFF0000U); }

// Word j of a row of `a`, or of a column of `b`, is in lane 4 (row % 8) + j % 4.
template <class Sum>
void mma(Sum (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  const unsigned lane = threadIdx.x % 32;
  auto* const all = static_cast<uint32_t(*)[8][8]>(emulator::exchange_space());
  for (int i = 0; i < 4; ++i) all[i % 2][lane / 4][i / 2 * 4 + lane % 4] = a[i];
  all[2][lane / 4][lane % 4] = b0;
  all[2][lane / 4][4 + lane % 4] = b1;
  __syncwarp();
  for (int i = 0; i < 4; ++i) {
    const uint32_t* row = all[i / 2][lane / 4];
    const uint32_t* column = all[2][lane % 4 * 2 + i % 2];
    Sum sum = 0;
    if constexpr (std::is_same_v<Sum, int>) {
      for (int k = 0; k < 32; ++k) {
        sum += reinterpret_cast<const int8_t*>(row)[k] * reinterpret_cast<const int8_t*>(column)[k];
      }
    } else {
      for (int k = 0; k < 8; ++k) {
        sum += low_bf16(row[k]) * low_bf16(column[k]) + high_bf16(row[k]) * high_bf16(column[k]);
      }
    }
    sums[i] += sum;
  }
}

inline void start_copy(uint32_t to, const void* from, bool valid) {
  emulator::start_copy(shared_pointer(to), valid ? static_cast<const uint4*>(from) : nullptr);
}

using emulator::group_copies;

template <int kPending>
void await_copies() {
  emulator::await_copies(kPending);
}

inline void finish_copies() {
  group_copies();
  await_copies<0>();
  __syncthreads();
}

// Here a wgmma ends at once, so there is nothing to wait for.
template <class Word>
void pin_register(Word& /*word*/) {}
inline void publish_shared() {}
inline void begin_wgmmas() {}
inline void end_wgmmas() {}
template <int kPending>
void await_wgmmas() {}

// Byte `byte` of a row in a 64-byte swizzle, with groups of eight rows `gap` bytes apart.
inline const int8_t* swizzled(uint32_t place, uint32_t gap, uint32_t row, uint32_t byte) {
  const uint32_t address = 16 * place + row / 8 * gap + row % 8 * 64 + byte;
  return reinterpret_cast<const int8_t*>(shared_pointer(address ^ (address >> 3 & 0x30)));
}

template <int kSums>
void wgmma(int (&sums)[kSums], const uint32_t (&a)[4], uint32_t b) {
  const unsigned lane = threadIdx.x % 32;
  for (int tile = 0; tile < kSums / 4; ++tile) {
    const auto word = [&](uint32_t piece) {
      return *reinterpret_cast<const uint32_t*>(
          swizzled(b, 512, 8 * tile + lane / 4, 16 * piece + lane % 4 * 4));
    };
    mma(reinterpret_cast<int(&)[4]>(sums[4 * tile]), a, word(0), word(1));
  }
}

template <int kGap, int kSums>
void wgmma(int (&sums)[kSums], uint32_t a, uint32_t b, bool adds) {
  const unsigned lane = threadIdx.x % 32;
  const auto fetch = [](uint32_t place, uint32_t gap, uint32_t row) {
    std::array<int16_t, 32> values;
    for (int piece = 0; piece < 32; piece += 16) {
      std::copy_n(swizzled(place, gap, row, piece), 16, &values[piece]);
    }
    return values;
  };
  const uint32_t top = threadIdx.x / 32 % 4 * 16 + lane / 4;
  const std::array rows = {fetch(a, kGap, top), fetch(a, kGap, top + 8)};
  for (int i = 0; i < kSums / 2; ++i) {
    const auto column = fetch(b, 512, i / 2 * 8 + lane % 4 * 2 + i % 2);
    for (int part = 0; part < 2; ++part) {
      int& total = sums[i / 2 * 4 + 2 * part + i % 2];
      int sum = adds ? total : 0;
      for (int k = 0; k < 32; ++k) sum += rows[part][k] * column[k];
      total = sum;
    }
  }
  __syncwarp();
}

// Two bf16 values in the 128-byte swizzle: those at `byte` in a row, and `second` bytes further on.
inline uint32_t wide_pair(uint32_t place, uint32_t gap, uint32_t row, uint32_t byte,
                          uint32_t second) {
  const auto half = [](uint32_t address) {
    return uint32_t{
        *reinterpret_cast<const uint16_t*>(shared_pointer(address ^ (address >> 3 & 0x70)))};
  };
  const uint32_t address =
      16 * place + row / 8 * gap + row % 8 * 128 + byte / 128 * 1024 + byte % 128;
  return half(address) | half(address + second) << 16;
}

template <int kGap>
void score_wgmma(float (&sums)[8][4], uint32_t a, uint32_t b, bool adds) {
  const auto word = [](uint32_t place, uint32_t first_row, uint32_t piece) {
    return wide_pair(place, kGap, first_row + threadIdx.x % 32 / 4,
                     16 * piece + threadIdx.x % 4 * 4, 2);
  };
  const uint32_t top = threadIdx.x / 32 % 4 * 16;
  const uint32_t rows[] = {word(a, top, 0), word(a, top + 8, 0), word(a, top, 1),
                           word(a, top + 8, 1)};
  for (int n = 0; n < 8; ++n) {
    if (!adds) std::ranges::fill(sums[n], 0.0F);
    mma(sums[n], rows, word(b, 8 * n, 0), word(b, 8 * n, 1));
  }
}

template <int kColumns>
void mix_wgmma(float (&sums)[kColumns / 8 + 1][4], const uint32_t (&a)[4], uint32_t b) {
  for (int n = 0; n < kColumns / 8; ++n) {
    const auto word = [&](uint32_t first_row) {
      return wide_pair(b, 16 * kColumns, first_row + threadIdx.x % 4 * 2,
                       16 * n + threadIdx.x % 32 / 4 * 2, 128);
    };
    mma(sums[n], a, word(0), word(8));
  }
}

template <int kCount>
void keep_registers() {}

template <int kThreads>
void meet(int barrier) {
  emulator::meet_part(barrier, kThreads);
}

struct Barrier {
  uint8_t arrivals;
  uint8_t awaited;
  uint8_t parity;
  int32_t bytes;  // still to be delivered
};

inline void set_up_barrier(uint64_t* barrier, uint8_t arrivals) {
  *reinterpret_cast<Barrier*>(barrier) = {arrivals, arrivals, 0, 0};
}

inline void await_phase(uint64_t* barrier, uint32_t parity) {
  emulator::await_condition([&] { return reinterpret_cast<Barrier*>(barrier)->parity != parity; });
}

inline void count_at(void* barrier, int arrivals, int bytes) {
  Barrier& state = *static_cast<Barrier*>(barrier);
  state.awaited -= arrivals;
  state.bytes += bytes;
  if (state.awaited == 0 && state.bytes == 0) state.awaited = state.arrivals, state.parity ^= 1;
}

inline void arrive_at(uint64_t* barrier) { count_at(barrier, 1, 0); }
inline void expect_bytes(uint64_t* barrier, int bytes) { count_at(barrier, 1, bytes); }

inline void start_bulk_copy(uint32_t to, const void* from, uint32_t bytes, uint64_t* barrier) {
  std::memcpy(shared_pointer(to), from, bytes);
  arrive_at(barrier);
}

using emulator::arrive_at_cluster, emulator::await_cluster;

template <class T>
void send(uint32_t rank, void* to, T value, uint64_t* barrier) {
  uint8_t* const theirs = emulator::shared_memory(rank);
  std::memcpy(theirs + shared_address(to), &value, sizeof value);
  count_at(theirs + shared_address(barrier), 0, -static_cast<int>(sizeof value));
}

inline uint32_t pack_bf16(float low, float high) {
  return float_to_bf16(low) | uint32_t{float_to_bf16(high)} << 16;
}

inline float max_or_nan(float a, float b) { return a != a || b != b ? NAN : std::max(a, b); }

inline uint32_t pack_relu(float low, float high) {
  return pack_bf16(max_or_nan(low, 0), max_or_nan(high, 0));
}

inline uint32_t max_pairs(uint32_t a, uint32_t b) {
  return max(a & 0x7FFFU, b & 0x7FFFU) | max(a & 0x7FFF0000U, b & 0x7FFF0000U);
}

inline uint32_t warp_max(uint32_t value) {
  const uint32_t* all = emulator::exchange(value);
  return *std::max_element(all, all + 32);
}

inline float fast_exp2(float x) { return std::exp2(x); }
inline float fast_tanh(float x) { return std::tanh(x); }

template <int kWords>
void store_if(bool wanted, void* address, const uint32_t (&words)[kWords]) {
  if (wanted) std::memcpy(__builtin_assume_aligned(address, sizeof words), words, sizeof words);
}

inline void add_in_memory(bool wanted, float* address, float4 value) {
  if (!wanted) return;
  float4& sum = *reinterpret_cast<float4*>(address);
  sum = {sum.x + value.x, sum.y + value.y, sum.z + value.z, sum.w + value.w};
}

}  // namespace harken::cuda
