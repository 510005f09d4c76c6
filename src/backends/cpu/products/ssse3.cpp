// Products for x86 processors without AVX2, in the manner of avx2.cpp.
#include <immintrin.h>

#include "backends/cpu/products/tiles.h"

namespace harken::cpu::ssse3 {
namespace {

struct Int16Step {
  using Vector = int32_t __attribute__((vector_size(16)));
  static constexpr int kRows = 2;
  static constexpr int kVectors = 4;
  static Vector add(Vector sum, Vector a, Vector b) {
    return sum + Vector(_mm_madd_epi16(__m128i(a), __m128i(b)));
  }
};

// With two rows, the magnitudes of `a` take fewer registers than those of `b`.
struct Int8Step : Int16Step {
  static Vector add(Vector sum, Vector a, Vector b) {
    const __m128i pairs =
        _mm_maddubs_epi16(_mm_abs_epi8(__m128i(a)), _mm_sign_epi8(__m128i(b), __m128i(a)));
    return Int16Step::add(sum, Vector(pairs), Vector(_mm_set1_epi16(1)));
  }
};

}  // namespace

void multiply_int16(const Product& product) { Tiles<Int16Step>::multiply(product); }
void multiply_int8(const Product& product) { Tiles<Int8Step>::multiply(product); }

}  // namespace harken::cpu::ssse3
