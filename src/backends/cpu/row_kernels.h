// The vector loops around the products, each written once and compiled for several targets.
// Counts may be anything unless a comment says otherwise. NaN in an input reaches the output.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/ops.h"

namespace harken::cpu {

// out (+)= activation((sums - offsets) * row_scales * column_scales + bias)
struct Finish {
  Matrix out;
  const float* sums;  // as Product left them; this and the column arrays are padded to a panel
  size_t sums_stride;
  const float* bias;
  const float* row_scales;  // null for f32 sums, which have no scales or offsets
  const float* column_scales;
  const int32_t* column_offsets;
  Epilogue epilogue;
};

// One query's scores, to be turned into the weights of the values.
struct Scores {
  float* sums;  // as Product left them; overwritten. All arrays are padded to a panel.
  int count;
  float scale;
  const float* key_scales;    // for int16 only
  const float* value_scales;  // for int16 only
};

// int16 values lie within this, so that their weighted sums fit in 32 bits.
inline constexpr int kLargestValue = 2047;

struct RowKernels {
  // `out` may be `in`.
  void (*normalise)(float* out, const float* in, int count, const Norm& norm);

  // These round to whole steps, add `offset`, and return the step: the largest magnitude over 127
  // or `limit`, or NaN if it is not finite. `count` is a multiple of a panel.
  float (*round_to_int8)(std::byte* out, const float* in, int count, int offset);
  float (*round_to_int16)(std::byte* out, const float* in, int count, int limit);

  void (*finish)(const Finish& finish);

  // These leave the weights, in `scores.sums` or in `weights`, and return the factor for the
  // weighted sum of the values.
  float (*weigh_f32)(const Scores& scores);
  float (*weigh_int16)(std::byte* weights, const Scores& scores);
  // out = sums * factor, from f32 or int32 sums. `count` is a multiple of a panel.
  void (*scale_sums)(float* out, const float* sums, int count, float factor, bool integers);

  // Rows [first, end) of Ops::fsmn for one sequence, which is all of `out` and `v`.
  void (*fsmn)(Matrix out, Matrix v, const Memory& memory, int first, int end, bool accumulate);

  // Removes the mean, pre-emphasises and windows a frame in place.
  void (*shape_frame)(float* frame, const FilterBankSpec& spec);
  // real = real² + imaginary²
  void (*power)(float* real, const float* imaginary, int count);
  // out = ln(max(in, floor))
  void (*floored_log)(float* out, const float* in, int count, float floor);
  // x = max(x, floor) * scale + offset
  void (*floored_affine)(float* x, int count, float floor, float scale, float offset);

  // Sets to -infinity each value for which `(flags & bits) != 0` equals `when_set`.
  void (*ban)(float* out, const float* in, int count, const uint8_t* flags, int bits,
              bool when_set);
  // May or may not skip NaN.
  float (*largest)(const float* values, int count);
  // Σ exp(values - peak), where no value exceeds `peak`.
  float (*sum_exp)(const float* values, int count, float peak);
  // The first index from `first` on whose value exceeds `threshold`, or else `count`.
  int (*find_above)(const float* values, int first, int count, float threshold);
};

enum class RowTarget { kBaseline, kSsse3, kAvx2, kAvx512 };

// The caller must know that the processor can run them.
const RowKernels* row_kernels(RowTarget target);

}  // namespace harken::cpu
