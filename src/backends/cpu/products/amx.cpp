// The int8 product for AMX. A tile holds 16 rows of 16 words, so 16 lines of a panel are a tile
// as they lie. Tiles 0 to 3 hold the sums of 32 rows by two panels, 4 and 5 hold `a`, and 6 and 7
// hold `b`. Like the files that include tiles.h, this one calls no shared inline function.
#include <immintrin.h>

#include <cstdint>

#include "backends/cpu/products/product.h"

namespace harken::cpu::amx {
namespace {

constexpr int kSide = 16;

struct alignas(64) Configuration {
  uint8_t palette = 1;
  uint8_t reserved[15] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr Configuration kConfiguration;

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

// Two panels by the 16 rows from `upper` on and, if kBoth, the 16 from `lower` on.
template <bool kBoth>
void multiply_tiles(const Product& product, int upper, int lower, int panel, Prefetcher& ahead) {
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
    _tile_dpbusd(0, 4, 6);
    load_tile<7>(right + k * kLineBytes, kLineBytes);
    _tile_dpbusd(1, 4, 7);
    if constexpr (kBoth) {
      load_tile<5>(product.a + lower * stride + k * kWordBytes, stride);
      _tile_dpbusd(2, 5, 6);
      _tile_dpbusd(3, 5, 7);
    }
    ahead.step();
  }
  float* sums = product.sums + panel * kPanel;
  const size_t sums_bytes = product.sums_stride * kWordBytes;
  store_tile<0>(sums + upper * product.sums_stride, sums_bytes);
  store_tile<1>(sums + upper * product.sums_stride + kPanel, sums_bytes);
  if constexpr (kBoth) {
    store_tile<2>(sums + lower * product.sums_stride, sums_bytes);
    store_tile<3>(sums + lower * product.sums_stride + kPanel, sums_bytes);
  }
}

}  // namespace

void multiply_int8(const Product& product) {
  // Integer sums are the same either way.
  if (product.rows < kSide || product.panels % 2 != 0 || product.depth % kSide != 0) {
    return avx512::multiply_int8(product);
  }
  // Set each time, because the caller's thread may run other AMX code in between.
  _tile_loadconfig(&kConfiguration);
  const int passes = (product.rows + 2 * kSide - 1) / (2 * kSide);
  Prefetcher ahead = {
      reinterpret_cast<uintptr_t>(product.b) + product.panels * product.panel_stride_bytes,
      (2 * kSide + passes - 1) / passes};
  // The last tile of rows overlaps the one before it, so none is ever partial.
  const int last = product.rows - kSide;
  for (int panel = 0; panel < product.panels; panel += 2) {
    int row = 0;
    for (; row < last; row += 2 * kSide) {
      multiply_tiles<true>(product, row, row + kSide < last ? row + kSide : last, panel, ahead);
    }
    if (row < product.rows) multiply_tiles<false>(product, last, last, panel, ahead);
  }
  _tile_release();
}

}  // namespace harken::cpu::amx
