// Products for AVX-512 with VNNI.
#include <immintrin.h>

#include "backends/cpu/products/tiles.h"

namespace harken::cpu::avx512 {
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
    return Vector(_mm512_dpwssd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
  }
};

struct Int8Step : Int16Step {
  static Vector add(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_dpbusd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
  }
};

}  // namespace

void multiply_f32(const Product& product) { Tiles<F32Step>::multiply(product); }
void multiply_int16(const Product& product) { Tiles<Int16Step>::multiply(product); }
void multiply_int8(const Product& product) { Tiles<Int8Step>::multiply(product); }

}  // namespace harken::cpu::avx512
