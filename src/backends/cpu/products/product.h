// The one matrix product behind linear layers, attention and the filter bank.
//
// It works on 32-bit words, each of which holds one f32, two int16 or four int8 values:
//   sums[r][16 p + c] = Σ_k a[r][k] · b[p][k][c]
// where · is the dot product of two words. Sums are f32 or int32, and each is added up in the
// order of k, so its bits do not depend on how the work is split.
#pragma once

#include <cstddef>

namespace harken::cpu {

inline constexpr int kPanel = 16;  // columns
inline constexpr int kWordBytes = 4;
inline constexpr int kLineBytes = kPanel * kWordBytes;  // one k of a panel, and one cache line

struct Product {
  float* sums;  // [rows][panels * kPanel]; integer sums are stored as their bits
  size_t sums_stride;
  const std::byte* a;  // [rows][depth] words
  size_t a_stride_bytes;
  const std::byte* b;  // [panels][depth][kPanel] words, aligned to kLineBytes
  size_t panel_stride_bytes;
  int rows;
  int panels;
  int depth;
  // Where the caller will write what it makes of the sums, or null. It is fetched meanwhile.
  const float* destination;
  size_t destination_stride;
};

using Multiply = void(const Product&);

// The int8 products of these read `a` as signed, within [-127, 127].
namespace portable {
Multiply multiply_f32, multiply_int16, multiply_int8;
}
namespace ssse3 {
Multiply multiply_int16, multiply_int8;
}
namespace avx2 {
Multiply multiply_f32, multiply_int16, multiply_int8;
}
namespace neon {
Multiply multiply_f32, multiply_int16, multiply_int8;
}

// The int8 products of these read `a` as unsigned.
namespace avx_vnni {
Multiply multiply_int16, multiply_int8;
}
namespace avx512 {
Multiply multiply_f32, multiply_int16, multiply_int8;
}
namespace amx {
Multiply multiply_int8;
}

}  // namespace harken::cpu
