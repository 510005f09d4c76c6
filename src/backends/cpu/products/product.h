// The one matrix product behind linear layers, attention and the filter bank.
//
// It works on 32-bit words, each of which holds one f32, two int16 or bf16, or four int8 values:
//   sums[r][16 p + c] = Σ_k a[r][k] · b[p][k][c]
// where · is the dot product of two words. Sums are f32 or int32, and each is added up in the
// order of k, so its bits do not depend on how the work is split.
// The magnitudes of an int16 value of `a` and one of `b` must add up to less than 32,768.
#pragma once

#include <cstddef>
#include <cstdint>

namespace harken::cpu {

inline constexpr int kPanel = 16;  // columns
inline constexpr int kWordBytes = 4;
inline constexpr int kLineBytes = kPanel * kWordBytes;  // one k of a panel, and one cache line

// out (+)= relu((sums - column_offsets) * column_scales * row_scales + bias)
// Any array may be null. Those of the columns are padded to a panel.
struct Finish {
  const int32_t* column_offsets = nullptr;  // for int8 alone
  const float* column_scales = nullptr;
  const float* row_scales = nullptr;
  const float* bias = nullptr;
  bool accumulate = false;
  bool relu = false;  // never with `accumulate`
};

struct Product {
  float* out;  // [rows][panels * kPanel]
  size_t out_stride;
  const std::byte* a;  // [rows][depth] words
  size_t a_stride_bytes;
  const std::byte* b;  // [panels][depth][kPanel] words, aligned to kLineBytes
  size_t panel_stride_bytes;
  int rows;
  int panels;
  int depth;
  Finish finish;
};

using Multiply = void(const Product&);

// The int8 products of these read `a` as signed, within [-127, 127].
namespace portable {
Multiply multiply_f32, multiply_int16, multiply_int8;
}
namespace neon {
Multiply multiply_f32, multiply_int16, multiply_int8;
}

// So do these, once set_aside() has been through each of its rows. `b` is within [-127, 127] too.
//
// Their pmaddubsw multiplies unsigned bytes by signed ones, and adds pairs of products in 16 bits.
// Two words share those 16 bits, which saves a quarter of the multiplications. The unsigned factor
// is 128 + b for even words, and 128 - b for odd ones, whose `a` is stored negated: so inputs of
// one sign, as after ReLU, cancel. Four stored values fit if neither their positive nor their
// negative ones add up to over 128. Where they do, a word or half of one moves to a list after the
// row.
struct Aside {
  struct Word {
    int32_t k;
    int32_t values;
  };
  int32_t correction;  // -128 times the sum of all that is stored
  int32_t count;       // of the Words that follow

  static constexpr int most_words(int depth) { return 2 + 3 * depth; }
};
using SetAside = void(std::byte* row, int depth);  // a multiple of 16
namespace ssse3 {
SetAside set_aside;
Multiply multiply_int16, multiply_int8;
}  // namespace ssse3
namespace avx2 {
SetAside set_aside;
Multiply multiply_f32, multiply_int16, multiply_int8;
}  // namespace avx2
namespace avx512_bw {
SetAside set_aside;
Multiply multiply_f32, multiply_int16, multiply_int8;
}  // namespace avx512_bw

// The int8 products of these read `a` as unsigned.
namespace avx_vnni {
Multiply multiply_int16, multiply_int8;
}
namespace avx512 {
Multiply multiply_int16, multiply_int8;
}
namespace zen5 {
Multiply multiply_int16;
}
namespace amx {
Multiply multiply_int8;
Multiply multiply_bf16;  // only for an even count of panels, and a depth that is a multiple of 16
}  // namespace amx

}  // namespace harken::cpu
