// Products for any little-endian processor, in whatever 128-bit vectors the compiler has.
#include "backends/cpu/products/tiles.h"

namespace harken::cpu::portable {
namespace {

struct Shape {
  static constexpr int kRows = 2;
  static constexpr int kVectors = 4;
};

struct F32Step : Shape {
  using Vector = float __attribute__((vector_size(16)));
  static Vector add(Vector sum, Vector a, Vector b) { return sum + a * b; }
};

using Words = int32_t __attribute__((vector_size(16)));
using Halves = int16_t __attribute__((vector_size(16)));

// The sign-extended lower and upper half of each lane.
Words lower(Words words) { return words << 16 >> 16; }
Words upper(Words words) { return words >> 16; }
Halves lower(Halves halves) { return halves << 8 >> 8; }
Halves upper(Halves halves) { return halves >> 8; }

struct Int16Step : Shape {
  using Vector = Words;
  static Words add(Words sum, Words a, Words b) {
    return sum + lower(a) * lower(b) + upper(a) * upper(b);
  }
};

// Two products of values within [-127, 127] fit in 16 bits.
struct Int8Step : Int16Step {
  static Words add(Words sum, Words a, Words b) {
    const auto pairs =
        Words(lower(Halves(a)) * lower(Halves(b)) + upper(Halves(a)) * upper(Halves(b)));
    return sum + lower(pairs) + upper(pairs);
  }
};

}  // namespace

void multiply_f32(const Product& product) { Tiles<F32Step>::multiply(product); }
void multiply_int16(const Product& product) { Tiles<Int16Step>::multiply(product); }
void multiply_int8(const Product& product) { Tiles<Int8Step>::multiply(product); }

}  // namespace harken::cpu::portable
