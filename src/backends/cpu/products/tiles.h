// The blocking loop that every instruction set shares. A Step supplies the arithmetic:
//
//   Vector             a GCC vector of 32-bit lanes, which holds words and sums alike
//   kRows, kVectors    the tile of sums that fits in the registers
//   add(sum, a, b)     sum + a · b, lane by lane
//
// A Step that takes two of every three words together also has:
//
//   add_pair(sum, a0, a1, b0, b1)    the same for two words
//   start(row)                       what that row's sums start from
//
// One whose rows are followed by an Aside takes all their words in twos, with:
//
//   add_two(sum, a0, a1, b0, b1)
//
// The rules in finish.h hold for each file that includes this one.
#pragma once

#include <cstdint>

#include "backends/cpu/products/finish.h"

namespace harken::cpu {

template <class Step>
class Tiles {
 public:
  static void multiply(const Product& product, const Step& step = {}) {
    if (product.rows <= Step::kRows) return multiply_few_rows(product, step);
    const int vectors = product.panels * kPanel / kLanes;
    for (int first = 0; first < vectors; first += Step::kVectors) {
      multiply_strip<Step::kVectors>(product, step, first, vectors - first);
    }
  }

 private:
  using Vector = typename Step::Vector;
  static constexpr int kLanes = sizeof(Vector) / kWordBytes;
  static constexpr int kPerPanel = kPanel / kLanes;
  static constexpr bool kPairs = requires { &Step::add_pair; };
  static constexpr bool kHasAside = requires { &Step::add_two; };
  static constexpr int kFirstCache = 3;  // as __builtin_prefetch numbers them
  static constexpr int kSecondCache = 2;
  static_assert(Step::kVectors % kPerPanel == 0);

  // Where a tile starts, and the memory that it fetches for later ones.
  struct Cursor {
    int row;
    int column;
    const std::byte* b;
    uintptr_t ahead;
    size_t ahead_step;
  };

  // A lone tile only waits for memory, which gives more to one stream, fetched well ahead, than to
  // several panels at once.
  static void multiply_few_rows(const Product& product, const Step& step) {
    constexpr int kLeadBytes = 8192;
    for (int panel = 0; panel < product.panels; ++panel) {
      const std::byte* b = product.b + panel * product.panel_stride_bytes;
      const Cursor cursor = {0, panel * kPanel, b, reinterpret_cast<uintptr_t>(b) + kLeadBytes,
                             kLineBytes};
      fetch_columns(product.finish, cursor.column, 1);
      multiply_tile<Step::kRows, kPerPanel, kFirstCache>(product, step, cursor, product.rows);
    }
  }

  // All rows of a few panels. Weights come from main memory, so the tiles of a strip share the
  // work of prefetching the next one, at an even pace.
  template <int kVectors>
  static void multiply_strip(const Product& product, const Step& step, int first,
                             int vectors_left) {
    if constexpr (kVectors > kPerPanel) {
      if (vectors_left < kVectors) {
        return multiply_strip<kVectors - kPerPanel>(product, step, first, vectors_left);
      }
    }
    constexpr int kPanels = kVectors / kPerPanel;
    const int tiles = (product.rows + Step::kRows - 1) / Step::kRows;
    Cursor cursor = {0, first * kLanes, product.b + first / kPerPanel * product.panel_stride_bytes,
                     0, 0};
    cursor.ahead = reinterpret_cast<uintptr_t>(cursor.b) + kPanels * product.panel_stride_bytes;
    cursor.ahead_step = tiles > kPanels ? (kPanels * kLineBytes + tiles - 1) / tiles : kLineBytes;
    fetch_columns(product.finish, cursor.column, kPanels);
    // Even heights, since a low tile waits on its loads.
    const int low = product.rows / tiles;
    const int higher = product.rows % tiles;
    for (int tile = 0; tile < tiles; ++tile) {
      const int rows = tile < higher ? low + 1 : low;
      if (product.finish.accumulate)
        fetch_output(product, cursor.row, rows, cursor.column, kPanels);
      multiply_tile<Step::kRows, kVectors>(product, step, cursor, rows);
      cursor.row += rows;
      cursor.ahead += product.depth * cursor.ahead_step;
    }
  }

  template <int kRows, int kVectors, int kNearness = kSecondCache>
  [[gnu::noinline, gnu::flatten]] static void multiply_tile(const Product& product,
                                                            const Step& step, const Cursor& cursor,
                                                            int rows) {
    if constexpr (kRows > 1) {
      if (rows < kRows)
        return multiply_tile<kRows - 1, kVectors, kNearness>(product, step, cursor, rows);
    }
    const auto each = [](auto visit) { for_each_in_tile<kRows, kVectors>(visit); };
    const std::byte* a = product.a + cursor.row * product.a_stride_bytes;
    const std::byte* b = cursor.b;
    const std::byte* const end = a + product.depth * kWordBytes;
    uintptr_t ahead = cursor.ahead;

    // Subtracting a vector of zeros spreads a scalar, and changes no float.
    const auto word = [&](int r, int k) {
      return load<decltype(+Vector{}[0])>(a + r * product.a_stride_bytes + k * kWordBytes) -
             Vector{};
    };
    const auto words = [&](int v, int k) {
      return load<Vector>(b + v / kPerPanel * product.panel_stride_bytes +
                          v % kPerPanel * sizeof(Vector) + k * kLineBytes);
    };
    const auto advance = [&](int count) {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, kNearness);
      a += count * kWordBytes;
      b += count * kLineBytes;
      ahead += count * cursor.ahead_step;
    };

    Vector sums[kRows][kVectors] = {};
    const auto add = [&](int k) {
      each([&](int r, int v) { sums[r][v] = Step::add(sums[r][v], word(r, k), words(v, k)); });
    };
    if constexpr (kPairs) {
      each([&](int r, int v) { sums[r][v] = step.start(cursor.row + r); });
      const std::byte* last = end - product.depth % 3 * kWordBytes;
      while (a != last) {
        each([&](int r, int v) {
          sums[r][v] = Step::add_pair(sums[r][v], word(r, 0), word(r, 1), words(v, 0), words(v, 1));
        });
        add(2);
        advance(3);
      }
    }
    while (a != end) {
      if constexpr (kHasAside) {
        each([&](int r, int v) {
          sums[r][v] = Step::add_two(sums[r][v], word(r, 0), word(r, 1), words(v, 0), words(v, 1));
        });
        advance(1);
      } else {
        add(0);
      }
      advance(1);
    }
    if constexpr (kHasAside) {
      b = cursor.b;
#pragma GCC unroll 16
      for (int r = 0; r < kRows; ++r) {
        const auto* aside = reinterpret_cast<const Aside*>(end + r * product.a_stride_bytes);
        const auto* moved = reinterpret_cast<const Aside::Word*>(aside + 1);
        for_each_in_tile<1, kVectors>([&](int, int v) { sums[r][v] += aside->correction; });
        for (int i = 0; i < aside->count; ++i) {
          for_each_in_tile<1, kVectors>([&](int, int v) {
            sums[r][v] = Step::add(sums[r][v], moved[i].values - Vector{}, words(v, moved[i].k));
          });
        }
      }
    }
    finish_tile(product, cursor.row, cursor.column, sums);
  }
};

}  // namespace harken::cpu
