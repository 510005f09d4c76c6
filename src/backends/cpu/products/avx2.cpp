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

// Moving b's signs to `a` would also avoid saturation, but psignb takes a multiplier's turn.
struct Int8Step : Int16Step {
  static constexpr int kRows = 5;
  static constexpr bool kHasAside = true;
  static Vector add(Vector sum, Vector a, Vector b) {
    const __m256i pairs = _mm256_maddubs_epi16(__m256i(b) ^ _mm256_set1_epi8(-128), __m256i(a));
    return Int16Step::add(sum, Vector(pairs), Vector(_mm256_set1_epi16(1)));
  }
};

}  // namespace

void multiply_f32(const Product& product) { Tiles<F32Step>::multiply(product); }
void multiply_int16(const Product& product) { Tiles<Int16Step>::multiply(product); }
void multiply_int8(const Product& product) { Tiles<Int8Step>::multiply(product); }

}  // namespace harken::cpu::avx2
