// Products for AVX-512 with VNNI.
#include <immintrin.h>

#include "backends/cpu/products/tiles.h"

namespace harken::cpu::avx512 {
namespace {

struct Int16Step {
  using Vector = int32_t __attribute__((vector_size(64)));
  static constexpr int kRows = 6;
  static constexpr int kVectors = 4;
  static Vector add(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_dpwssd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
  }
};

struct Int8Step : Int16Step {
  static Vector add(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_dpbusd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
  }
};

}  // namespace

void multiply_int16(const Product& product) { Tiles<Int16Step>::multiply(product); }
void multiply_int8(const Product& product) { Tiles<Int8Step>::multiply(product); }

}  // namespace harken::cpu::avx512

// Zen 5 has two adders beside its two multipliers. Winograd's identity for inner products,
//   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1,
// trades a multiplication for two additions, and its last two terms belong to a row and a column.
// Using it for two words of every three fills all four units. Sums wrap, and so end up exact.
namespace harken::cpu::zen5 {
namespace {

struct PairStep : avx512::Int16Step {
  static constexpr int kRows = 8;
  static constexpr int kVectors = 2;
  static Vector add_pair(Vector sum, Vector a0, Vector a1, Vector b0, Vector b1) {
    return add(sum, Vector(_mm512_add_epi16(__m512i(a0), __m512i(b1))),
               Vector(_mm512_add_epi16(__m512i(a1), __m512i(b0))));
  }
  Vector start(int row) const { return starts[row] - Vector{}; }

  const int32_t* starts;
};

using Vector = PairStep::Vector;

// -Σ a0 a1 over a row's first `paired` words.
int32_t row_start(const std::byte* a, int paired) {
  constexpr int kWordsAtOnce = 15;
  constexpr int kEveryThird = 0b001'001'001'001'001;
  __m512i sum = _mm512_setzero_si512();
  for (int k = 0; k < paired; k += kWordsAtOnce, a += kWordsAtOnce * kWordBytes) {
    const __mmask16 firsts =
        paired - k < kWordsAtOnce ? kEveryThird & ((1 << (paired - k)) - 1) : kEveryThird;
    sum = _mm512_dpwssd_epi32(sum, _mm512_maskz_loadu_epi32(firsts, a),
                              _mm512_maskz_loadu_epi32(firsts, a + kWordBytes));
  }
  uint32_t total = 0;
  for (int lane = 0; lane < kPanel; ++lane) total -= Vector(sum)[lane];
  return static_cast<int32_t>(total);
}

// Σ b0 b1 over a panel's first `paired` words.
Vector column_terms(const std::byte* b, int paired) {
  __m512i sum = _mm512_setzero_si512();
  for (int k = 0; k < paired; k += 3, b += 3 * kLineBytes) {
    sum = _mm512_add_epi32(sum, _mm512_madd_epi16(load<__m512i>(b), load<__m512i>(b + kLineBytes)));
  }
  return Vector(sum);
}

// At most `panels` from `first` on.
Product columns_of(Product product, int first, int panels) {
  product.out += first * kPanel;
  product.b += first * product.panel_stride_bytes;
  product.panels = product.panels - first < panels ? product.panels - first : panels;
  if (product.finish.column_scales != nullptr) product.finish.column_scales += first * kPanel;
  if (product.finish.bias != nullptr) product.finish.bias += first * kPanel;
  return product;
}

}  // namespace

void multiply_int16(const Product& product) {
  constexpr int kFewestRows = 12;  // to repay the columns' terms
  constexpr int kMostRows = 128;
  if (product.rows < kFewestRows || product.rows > kMostRows)
    return avx512::multiply_int16(product);

  const int paired = product.depth / 3 * 3;
  int32_t starts[kMostRows];
  for (int r = 0; r < product.rows; ++r)
    starts[r] = row_start(product.a + r * product.a_stride_bytes, paired);
  for (int first = 0; first < product.panels; first += PairStep::kVectors) {
    Product strip = columns_of(product, first, PairStep::kVectors);
    Vector terms[PairStep::kVectors];
    for (int panel = 0; panel < strip.panels; ++panel) {
      terms[panel] = column_terms(strip.b + panel * strip.panel_stride_bytes, paired);
    }
    strip.finish.column_offsets = reinterpret_cast<const int32_t*>(terms);
    Tiles<PairStep>::multiply(strip, {{}, starts});
  }
}

}  // namespace harken::cpu::zen5
