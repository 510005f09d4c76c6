// Non-owning views of device memory. Only a back end may read through their pointers.
#pragma once

#include <array>
#include <cstddef>

#include "backends/device_data.h"

namespace harken {

enum class Type { kF32, kBF16 };

constexpr size_t size_of(Type type) { return type == Type::kF32 ? 4 : 2; }

// Row-major. `data` and every row are aligned to 16 bytes whenever `columns` is a multiple of 8.
struct Matrix {
  void* data = nullptr;
  int rows = 0;
  int columns = 0;
  int stride = 0;  // elements from one row to the next
  Type type = Type::kF32;

  template <class T>
  T* row(int index) const {
    return static_cast<T*>(data) + static_cast<size_t>(index) * stride;
  }
  Matrix slice_rows(int first, int count) const {
    const size_t offset = static_cast<size_t>(first) * stride * size_of(type);
    return {static_cast<std::byte*>(data) + offset, count, columns, stride, type};
  }
  Matrix slice_columns(int first, int count) const {
    return {static_cast<std::byte*>(data) + first * size_of(type), rows, count, stride, type};
  }
};

template <int kParts>
std::array<Matrix, kParts> split_columns(Matrix matrix) {
  const int width = matrix.columns / kParts;
  std::array<Matrix, kParts> parts;
  for (int i = 0; i < kParts; ++i) parts[i] = matrix.slice_columns(i * width, width);
  return parts;
}

// Sequences packed into the rows of a matrix, in order and without overlap. Some may be empty.
// Rows in no sequence may hold anything, NaN included: they influence nothing and are not written.
struct Batch {
  const Span* spans = nullptr;  // [count], in device memory
  int count = 0;
  int longest = 0;  // no sequence is longer
};

// Where one layer's keys and values lie within DecoderRow::cache. The layout is the back end's.
struct CacheSection {
  size_t offset = 0;  // bytes, a multiple of 256
  int capacity = 0;   // positions
};

}  // namespace harken
