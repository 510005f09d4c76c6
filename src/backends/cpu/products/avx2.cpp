// Products for AVX2.
#include <immintrin.h>

#include "backends/cpu/products/byte_pairs.h"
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
  static Vector multiply_pairs(Vector u, Vector a) {
    return Vector(_mm256_maddubs_epi16(__m256i(u), __m256i(a)));
  }
  static uint64_t lane_bits(Vector v) { return _mm256_movemask_ps(__m256(v)); }
};

using Int8Step = BytePairs<Int16Step, 5, 2>;

}  // namespace

void multiply_f32(const Product& product) { Tiles<F32Step>::multiply(product); }
void multiply_int16(const Product& product) { Tiles<Int16Step>::multiply(product); }
void set_aside(std::byte* row, int depth) { Int8Step::set_aside(row, depth); }
void multiply_int8(const Product& product) { Tiles<Int8Step>::multiply(product); }

}  // namespace harken::cpu::avx2
