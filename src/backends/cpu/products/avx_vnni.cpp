// Products for VNNI on 256-bit vectors.
#include <immintrin.h>

#include "backends/cpu/products/tiles.h"

namespace harken::cpu::avx_vnni {
namespace {

struct Int16Step {
  using Vector = int32_t __attribute__((vector_size(32)));
  static constexpr int kRows = 6;
  static constexpr int kVectors = 2;
  static Vector add(Vector sum, Vector a, Vector b) {
    return Vector(_mm256_dpwssd_avx_epi32(__m256i(sum), __m256i(a), __m256i(b)));
  }
};

struct Int8Step : Int16Step {
  static Vector add(Vector sum, Vector a, Vector b) {
    return Vector(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(a), __m256i(b)));
  }
};

}  // namespace

void multiply_int16(const Product& product) { Tiles<Int16Step>::multiply(product); }
void multiply_int8(const Product& product) { Tiles<Int8Step>::multiply(product); }

}  // namespace harken::cpu::avx_vnni
