// Turns a tile of sums into a product's output, while it is still in the registers.
//
// Files that include this are compiled without contraction, so that tiles of every shape round
// alike, and each for its own instruction set. So they must call no inline function that others
// share, the standard library's included: the linker might keep their copy of it for processors
// that cannot run it. Hence the unnamed namespaces.
#pragma once

#include <cstdint>
#include <type_traits>

#include "backends/cpu/products/product.h"

namespace harken::cpu {
namespace {

template <class T, size_t kBytes>
struct VectorOf {
  using Type [[gnu::vector_size(kBytes)]] = T;
};

template <class T>
T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof(value));
  return value;
}

// Calls visit(row, vector) for a whole tile, unrolled so that its sums can be registers.
template <int kRows, int kVectors, class Visit>
[[gnu::always_inline]] inline void for_each_in_tile(Visit visit) {
#pragma GCC unroll 16
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) visit(r, v);
  }
}

// Asks for what finish_tile() will read of these columns, which comes from main memory.
inline void fetch_columns(const Finish& finish, int column, int panels) {
  for (int c = column; c < column + panels * kPanel; c += kPanel) {
    if (finish.column_offsets != nullptr) __builtin_prefetch(finish.column_offsets + c);
    if (finish.column_scales != nullptr) __builtin_prefetch(finish.column_scales + c);
    if (finish.bias != nullptr) __builtin_prefetch(finish.bias + c);
  }
}

[[gnu::always_inline]] inline void fetch_output(const Product& product, int row, int rows,
                                                int column, int panels) {
  for (int r = row; r < row + rows; ++r) {
    const float* line = product.out + r * product.out_stride + column;
    for (int panel = 0; panel < panels; ++panel) __builtin_prefetch(line + panel * kPanel, 1);
  }
}

// Vector is a GCC vector of f32 or int32.
template <class Vector, int kRows, int kVectors>
[[gnu::always_inline, gnu::flatten]] inline void finish_tile(const Product& product, int row,
                                                             int column,
                                                             Vector (&sums)[kRows][kVectors]) {
  using Floats = typename VectorOf<float, sizeof(Vector)>::Type;
  using Wrapping = typename VectorOf<uint32_t, sizeof(Vector)>::Type;
  constexpr int kLanes = sizeof(Vector) / kWordBytes;
  const auto each = [](auto visit) { for_each_in_tile<kRows, kVectors>(visit); };
  const Finish finish = product.finish;
  float* const out = product.out + row * product.out_stride + column;
  const size_t stride = product.out_stride;

  if constexpr (!std::is_same_v<Vector, Floats>) {
    if (finish.column_offsets != nullptr) {
      each([&](int r, int v) {
        sums[r][v] = Vector(Wrapping(sums[r][v]) -
                            load<Wrapping>(finish.column_offsets + column + v * kLanes));
      });
    }
  }
  Floats y[kRows][kVectors];
  each([&](int r, int v) { y[r][v] = __builtin_convertvector(sums[r][v], Floats); });
  if (finish.column_scales != nullptr) {
    each(
        [&](int r, int v) { y[r][v] *= load<Floats>(finish.column_scales + column + v * kLanes); });
  }
  if (finish.row_scales != nullptr) {
    each([&](int r, int v) { y[r][v] *= finish.row_scales[row + r]; });
  }
  if (finish.bias != nullptr) {
    each([&](int r, int v) { y[r][v] += load<Floats>(finish.bias + column + v * kLanes); });
  }
  if (finish.accumulate) {
    each([&](int r, int v) { y[r][v] += load<Floats>(out + r * stride + v * kLanes); });
  } else if (finish.relu) {
    each([&](int r, int v) { y[r][v] = y[r][v] < 0 ? Floats{} : y[r][v]; });
  }
  each([&](int r, int v) {
    const Floats value = y[r][v];
    __builtin_memcpy(out + r * stride + v * kLanes, &value, sizeof(value));
  });
}

}  // namespace
}  // namespace harken::cpu
