// Products for AVX-512 that need no VNNI.
#include <immintrin.h>

#include "backends/cpu/products/byte_pairs.h"
#include "backends/cpu/products/tiles.h"

namespace harken::cpu::avx512_bw {
namespace {

struct Shape {
  static constexpr int kRows = 6;
  static constexpr int kVectors = 4;
};

struct F32Step : Shape {
  using Vector = float __attribute__((vector_size(64)));
  static Vector add(Vector sum, Vector a, Vector b) { return _mm512_fmadd_ps(a, b, sum); }
};

struct Int16Step : Shape {
  using Vector = int32_t __attribute__((vector_size(64)));
  static Vector add(Vector sum, Vector a, Vector b) {
    return sum + Vector(_mm512_madd_epi16(__m512i(a), __m512i(b)));
  }
  static Vector multiply_pairs(Vector u, Vector a) {
    return Vector(_mm512_maddubs_epi16(__m512i(u), __m512i(a)));
  }
  static uint64_t lane_bits(Vector v) { return _mm512_movepi32_mask(__m512i(v)); }
};

using Int8Step = BytePairs<Int16Step, 10, 2>;

}  // namespace

void multiply_f32(const Product& product) { Tiles<F32Step>::multiply(product); }
void multiply_int16(const Product& product) { Tiles<Int16Step>::multiply(product); }
void set_aside(std::byte* row, int depth) { Int8Step::set_aside(row, depth); }
void multiply_int8(const Product& product) { Tiles<Int8Step>::multiply(product); }

}  // namespace harken::cpu::avx512_bw
