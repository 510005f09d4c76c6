// Products for x86 processors without AVX2.
#include <immintrin.h>

#include "backends/cpu/products/byte_pairs.h"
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
  static Vector multiply_pairs(Vector u, Vector a) {
    return Vector(_mm_maddubs_epi16(__m128i(u), __m128i(a)));
  }
  static uint64_t lane_bits(Vector v) { return _mm_movemask_ps(__m128(v)); }
};

using Int8Step = BytePairs<Int16Step, 2, 4>;

}  // namespace

void multiply_int16(const Product& product) { Tiles<Int16Step>::multiply(product); }
void set_aside(std::byte* row, int depth) { Int8Step::set_aside(row, depth); }
void multiply_int8(const Product& product) { Tiles<Int8Step>::multiply(product); }

}  // namespace harken::cpu::ssse3
