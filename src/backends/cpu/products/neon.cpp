// Products for 64-bit Arm with the dot-product extension.
#include <arm_neon.h>

#include "backends/cpu/products/tiles.h"

namespace harken::cpu::neon {
namespace {

struct Shape {
  static constexpr int kRows = 5;
  static constexpr int kVectors = 4;
};

struct F32Step : Shape {
  using Vector = float __attribute__((vector_size(16)));
  static Vector add(Vector sum, Vector a, Vector b) { return vfmaq_f32(sum, a, b); }
};

// A tile splits each word once, and uses the halves many times.
struct Int16Step : Shape {
  using Vector = int32_t __attribute__((vector_size(16)));
  static Vector add(Vector sum, Vector a, Vector b) {
    return vmlal_s16(vmlal_s16(sum, vmovn_s32(a), vmovn_s32(b)), vshrn_n_s32(a, 16),
                     vshrn_n_s32(b, 16));
  }
};

struct Int8Step : Int16Step {
  static Vector add(Vector sum, Vector a, Vector b) {
    return vdotq_s32(sum, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b));
  }
};

}  // namespace

void multiply_f32(const Product& product) { Tiles<F32Step>::multiply(product); }
void multiply_int16(const Product& product) { Tiles<Int16Step>::multiply(product); }
void multiply_int8(const Product& product) { Tiles<Int8Step>::multiply(product); }

}  // namespace harken::cpu::neon
