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

struct Int8Step : Int16Step {
  static constexpr bool kHasAside = true;
  static Vector add(Vector sum, Vector a, Vector b) {
    const __m128i pairs = _mm_maddubs_epi16(__m128i(b) ^ _mm_set1_epi8(-128), __m128i(a));
    return Int16Step::add(sum, Vector(pairs), Vector(_mm_set1_epi16(1)));
  }
};

}  // namespace

void set_aside_large_pairs(std::byte* row, int depth) {
  using Vector = Int16Step::Vector;
  constexpr int32_t kEvenBytes = 0x00FF00FF;
  auto* words = reinterpret_cast<int32_t*>(row);
  auto* aside = reinterpret_cast<Aside*>(words + depth);
  auto* moved = reinterpret_cast<Aside::Word*>(aside + 1);
  int count = 0;
  Vector sums = {};
  for (int first = 0; first < depth; first += 4) {
    const __m128i pairs = _mm_maddubs_epi16(_mm_set1_epi8(1), load<__m128i>(words + first));
    sums = Int16Step::add(sums, Vector(pairs), Vector(_mm_set1_epi16(-128)));
    const auto large = Vector(_mm_cmpgt_epi16(_mm_abs_epi16(pairs), _mm_set1_epi16(128)));
    for (int rest = _mm_movemask_ps(__m128(large != 0)); rest != 0; rest &= rest - 1) {
      const int k = first + __builtin_ctz(rest);
      moved[count++] = {k, words[k] & ~kEvenBytes};
      words[k] &= kEvenBytes;
    }
  }
  *aside = {sums[0] + sums[1] + sums[2] + sums[3], count};
}

void multiply_int16(const Product& product) { Tiles<Int16Step>::multiply(product); }
void multiply_int8(const Product& product) { Tiles<Int8Step>::multiply(product); }

}  // namespace harken::cpu::ssse3
