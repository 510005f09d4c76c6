// Products for AVX2.
#include <immintrin.h>

#include "backends/cpu/products/tiles.h"

namespace harken::cpu::avx2 {
namespace {

struct F32Step {
  using Vector = float __attribute__((vector_size(32)));
  static constexpr int kRows = 6;
  static constexpr int kVectors = 2;
  static Vector add(Vector sum, Vector a, Vector b) { return _mm256_fmadd_ps(a, b, sum); }
};

struct Int16Step {
  using Vector = int32_t __attribute__((vector_size(32)));
  static constexpr int kRows = 6;
  static constexpr int kVectors = 2;
  static Vector add(Vector sum, Vector a, Vector b) {
    return sum + Vector(_mm256_madd_epi16(__m256i(a), __m256i(b)));
  }
};

// pmaddubsw wants one unsigned factor, and saturates at 32767. With `a` in [0, 127], each pair of
// products lies within 2 * 127 * 127, so the sums are exact.
struct PositiveInt8Step : Int16Step {
  static constexpr int kRows = 5;
  static Vector add(Vector sum, Vector a, Vector b) {
    const __m256i pairs = _mm256_maddubs_epi16(__m256i(a), __m256i(b));
    return Int16Step::add(sum, Vector(pairs), Vector(_mm256_set1_epi16(1)));
  }
};

// Moving b's sign to `a` makes the other factor positive.
struct Int8Step : Int16Step {
  static constexpr int kRows = 4;
  static Vector add(Vector sum, Vector a, Vector b) {
    return PositiveInt8Step::add(sum, Vector(_mm256_abs_epi8(__m256i(b))),
                                 Vector(_mm256_sign_epi8(__m256i(a), __m256i(b))));
  }
};

}  // namespace

void multiply_f32(const Product& product) { Tiles<F32Step>::multiply(product); }
void multiply_int16(const Product& product) { Tiles<Int16Step>::multiply(product); }
void multiply_int8(const Product& product) {
  product.a_is_positive ? Tiles<PositiveInt8Step>::multiply(product)
                        : Tiles<Int8Step>::multiply(product);
}

}  // namespace harken::cpu::avx2
