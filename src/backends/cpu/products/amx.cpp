// The int8 and bf16 products for AMX. A tile holds 16 rows of 16 words, so 16 lines of a panel are
// a tile as they lie. Tiles 0 to 3 hold the sums of 32 rows by two panels, 4 and 5 hold `a`, and 6
// and 7 hold `b`. The rules in finish.h hold here.
#include <immintrin.h>

#include <cstdint>

#include "backends/cpu/products/finish.h"

namespace harken::cpu::amx {
namespace {

constexpr int kSide = 16;

struct alignas(64) Configuration {
  uint8_t palette = 1;
  uint8_t reserved[15] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {};
};

// For each product, because the caller's thread may run other AMX code in between.
void configure_tiles(uint8_t height) {
  const Configuration tiles = {
      .rows = {height, height, height, height, height, height, kSide, kSide}};
  // GCC 12's intrinsic claims to read only the first 8 bytes.
  asm volatile("ldtilecfg %0" ::"m"(tiles));
}

struct Int8Tiles {
  using Vector = int32_t __attribute__((vector_size(64)));
  template <int kSums, int kA, int kB>
  static void add() {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(kSums), "i"(kA), "i"(kB));
  }
};

struct Bf16Tiles {
  using Vector = float __attribute__((vector_size(64)));
  template <int kSums, int kA, int kB>
  static void add() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(kSums), "i"(kA), "i"(kB));
  }
};

// GCC 12's intrinsics for these two take the stride as a long, which has 32 bits on Windows.
template <int kTile>
void load_tile(const void* from, size_t stride_bytes) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2" ::"r"(from), "r"(stride_bytes), "i"(kTile)
               : "memory");
}

template <int kTile>
void store_tile(void* to, size_t stride_bytes) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" ::"r"(to), "r"(stride_bytes), "i"(kTile)
               : "memory");
}

// Fetches the weights that follow this product's, a few lines at each step.
struct Prefetcher {
  uintptr_t next;
  int lines;

  void step() {
    for (int i = 0; i < lines; ++i, next += kLineBytes) {
      __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);
    }
  }
};

// Sums that have left the tiles. The vector units finish them while the next ones are multiplied.
template <class Vector>
class Backlog {
 public:
  explicit Backlog(const Product& product) : product_(product) {}

  // Takes the sums of the rows from `upper` and, if kBoth, `lower` on, but for those above `first`.
  template <bool kBoth>
  void take(int first, int upper, int lower, int column) {
    finish(2 * kSide);
    store_tile<0>(&sums_[0][0], sizeof(Row));
    store_tile<1>(&sums_[0][1], sizeof(Row));
    if constexpr (kBoth) {
      store_tile<2>(&sums_[lower - upper][0], sizeof(Row));
      store_tile<3>(&sums_[lower - upper][1], sizeof(Row));
    }
    top_ = upper;
    next_ = first;
    end_ = lower + kSide < product_.rows ? lower + kSide : product_.rows;
    column_ = column;
  }

  void finish(int rows) {
    constexpr int kTogether = 4;
    for (; rows > 0 && next_ + kTogether <= end_; rows -= kTogether) finish_next<kTogether>();
    for (; rows > 0 && next_ < end_; --rows) finish_next<1>();
  }

 private:
  using Row = Vector[2];

  template <int kRows>
  [[gnu::flatten]] void finish_next() {
    Vector sums[kRows][2];
    for_each_in_tile<kRows, 2>([&](int r, int v) { sums[r][v] = sums_[next_ - top_ + r][v]; });
    finish_tile(product_, next_, column_, sums);
    next_ += kRows;
  }

  Row sums_[2 * kSide];
  const Product& product_;
  int top_ = 0;
  int next_ = 0;
  int end_ = 0;
  int column_ = 0;
};

// Two panels by the 16 rows from `upper` on and, if kBoth, the 16 from `lower` on.
template <class Kind, bool kBoth>
void multiply_tiles(const Product& product, int upper, int lower, int panel, Prefetcher& ahead,
                    Backlog<typename Kind::Vector>& backlog) {
  const size_t stride = product.a_stride_bytes;
  const std::byte* left = product.b + panel * product.panel_stride_bytes;
  const std::byte* right = left + product.panel_stride_bytes;
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (int k = 0; k < product.depth; k += kSide) {
    load_tile<4>(product.a + upper * stride + k * kWordBytes, stride);
    load_tile<6>(left + k * kLineBytes, kLineBytes);
    Kind::template add<0, 4, 6>();
    load_tile<7>(right + k * kLineBytes, kLineBytes);
    Kind::template add<1, 4, 7>();
    if constexpr (kBoth) {
      load_tile<5>(product.a + lower * stride + k * kWordBytes, stride);
      Kind::template add<2, 5, 6>();
      Kind::template add<3, 5, 7>();
    }
    ahead.step();
    backlog.finish(4);
  }
}

// The panels are even in number, and the depth is whole tiles.
template <class Kind>
void multiply(const Product& product, int lines_ahead) {
  const int height = product.rows < kSide ? product.rows : kSide;
  configure_tiles(static_cast<uint8_t>(height));
  Prefetcher ahead = {
      reinterpret_cast<uintptr_t>(product.b) + product.panels * product.panel_stride_bytes,
      lines_ahead};
  // The last tile of rows overlaps the one before it, so all have one height.
  const int last = product.rows - height;
  Backlog<typename Kind::Vector> backlog(product);
  for (int panel = 0; panel < product.panels; panel += 2) {
    fetch_columns(product.finish, panel * kPanel, 2);
    int row = 0;
    for (; row < last; row += 2 * kSide) {
      const int lower = row + kSide < last ? row + kSide : last;
      multiply_tiles<Kind, true>(product, row, lower, panel, ahead, backlog);
      backlog.template take<true>(row, row, lower, panel * kPanel);
    }
    if (row < product.rows) {
      multiply_tiles<Kind, false>(product, last, last, panel, ahead, backlog);
      backlog.template take<false>(row, last, last, panel * kPanel);
    }
  }
  backlog.finish(2 * kSide);
  _tile_release();
}

}  // namespace

void multiply_int8(const Product& product) {
  // Integer sums are the same either way.
  if (product.rows < kSide || product.panels % 2 != 0 || product.depth % kSide != 0) {
    return avx512::multiply_int8(product);
  }
  const int passes = (product.rows + 2 * kSide - 1) / (2 * kSide);
  multiply<Int8Tiles>(product, (2 * kSide + passes - 1) / passes);
}

void multiply_bf16(const Product& product) { multiply<Bf16Tiles>(product, 0); }

}  // namespace harken::cpu::amx
