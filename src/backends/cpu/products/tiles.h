// The blocking loop that every instruction set shares. A Step supplies the arithmetic:
//
//   Vector             a GCC vector of 32-bit lanes, which holds words and sums alike
//   kRows, kVectors    the tile of sums that fits in the registers
//   add(sum, a, b)     sum + a · b, lane by lane
//
// Each file that includes this is compiled for its own instruction set. Such a file must call no
// inline function that others share, the standard library's included: the linker might keep its
// copy for processors that cannot run it. So Steps live in unnamed namespaces.
#pragma once

#include <cstdint>

#include "backends/cpu/products/product.h"

namespace harken::cpu {

template <class Step>
class Tiles {
 public:
  static void multiply(const Product& product) {
    const int vectors = product.panels * kPanel / kLanes;
    for (int first = 0; first < vectors; first += Step::kVectors) {
      multiply_strip<Step::kVectors>(product, first, vectors - first);
    }
  }

 private:
  using Vector = typename Step::Vector;
  static constexpr int kLanes = sizeof(Vector) / kWordBytes;
  static constexpr int kPerPanel = kPanel / kLanes;
  static_assert(Step::kVectors % kPerPanel == 0);

  // Where a tile starts, and the memory that it fetches for later ones.
  struct Cursor {
    float* sums;
    const std::byte* a;
    const std::byte* b;
    uintptr_t ahead;
    size_t ahead_step;
  };

  // All rows of a few panels. Weights come from main memory, so the tiles of a strip share the
  // work of prefetching the next one, at an even pace.
  template <int kVectors>
  static void multiply_strip(const Product& product, int first, int vectors_left) {
    if constexpr (kVectors > kPerPanel) {
      if (vectors_left < kVectors) {
        return multiply_strip<kVectors - kPerPanel>(product, first, vectors_left);
      }
    }
    constexpr int kPanels = kVectors / kPerPanel;
    const int tiles = (product.rows + Step::kRows - 1) / Step::kRows;
    Cursor cursor = {product.sums + first * kLanes, product.a,
                     product.b + first / kPerPanel * product.panel_stride_bytes, 0, 0};
    // A lone tile that reads several panels already draws all that memory can give.
    const int lead = tiles == 1 && kPanels > 1 ? 0 : kPanels;
    cursor.ahead = reinterpret_cast<uintptr_t>(cursor.b) + lead * product.panel_stride_bytes;
    cursor.ahead_step = tiles > kPanels ? (kPanels * kLineBytes + tiles - 1) / tiles : kLineBytes;
    for (int tile = 0, rows_left = product.rows; tile < tiles; ++tile) {
      // Even heights, since a low tile waits on its loads.
      const int rows = (rows_left + tiles - tile - 1) / (tiles - tile);
      fetch_destination(product, product.rows - rows_left, rows, first * kLanes, kPanels);
      multiply_tile<Step::kRows, kVectors>(product, cursor, rows);
      cursor.sums += rows * product.sums_stride;
      cursor.a += rows * product.a_stride_bytes;
      cursor.ahead += product.depth * cursor.ahead_step;
      rows_left -= rows;
    }
  }

  [[gnu::always_inline]] static void fetch_destination(const Product& product, int row, int rows,
                                                       int column, int panels) {
    if (product.destination == nullptr) return;
    for (int r = row; r < row + rows; ++r) {
      const float* line = product.destination + r * product.destination_stride + column;
      for (int panel = 0; panel < panels; ++panel) __builtin_prefetch(line + panel * kPanel, 1);
    }
  }

  template <int kRows, int kVectors>
  static void multiply_tile(const Product& product, const Cursor& cursor, int rows) {
    if constexpr (kRows > 1) {
      if (rows < kRows) return multiply_tile<kRows - 1, kVectors>(product, cursor, rows);
    }
    Vector sums[kRows][kVectors] = {};
    const std::byte* a = cursor.a;
    const std::byte* b = cursor.b;
    uintptr_t ahead = cursor.ahead;
    const std::byte* const end = a + product.depth * kWordBytes;
    do {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
      Vector columns[kVectors];
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        columns[v] = load<Vector>(b + v / kPerPanel * product.panel_stride_bytes +
                                  v % kPerPanel * sizeof(Vector));
      }
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        const Vector word = broadcast(a + r * product.a_stride_bytes);
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v) sums[r][v] = Step::add(sums[r][v], word, columns[v]);
      }
      a += kWordBytes;
      b += kLineBytes;
      ahead += cursor.ahead_step;
    } while (a != end);

    float* const out = cursor.sums;
    const size_t stride = product.sums_stride;
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        const Vector sum = sums[r][v];
        __builtin_memcpy(out + r * stride + v * kLanes, &sum, sizeof(sum));
      }
    }
  }

  template <class T>
  static T load(const std::byte* from) {
    T value;
    __builtin_memcpy(&value, from, sizeof(value));
    return value;
  }

  // Subtracting a vector of zeros spreads a scalar, and changes no float.
  static Vector broadcast(const std::byte* word) {
    return load<decltype(+Vector{}[0])>(word) - Vector{};
  }
};

}  // namespace harken::cpu
