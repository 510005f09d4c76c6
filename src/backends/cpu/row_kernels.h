// The vector loops around the products, each written once and compiled for several targets.
// Counts may be anything unless a comment says otherwise. NaN in an input reaches the output.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/ops.h"

namespace harken::cpu {

// int16 values lie within this, so that their weighted sums fit in 32 bits.
inline constexpr int kLargestValue = 2047;

struct RowKernels {
  // `out` may be `in`.
  void (*normalise)(Matrix out, Matrix in, const Norm& norm);

  // These round each row to whole steps, add `offset`, and note its step: the largest magnitude
  // over 127 or `limit`, or NaN if it is not finite. Rows are whole panels long.
  void (*round_to_int8)(Matrix words, float* steps, Matrix in, int offset);
  void (*round_to_int16)(Matrix words, float* steps, Matrix in, int limit);
  void (*round_to_bf16)(Matrix words, Matrix in);  // of whole panels too

  // Rounds each column as round_to_int8 does a row, into panels as Product reads them.
  void (*round_columns_to_int8)(std::byte* panels, size_t panel_bytes, float* steps, Matrix in);

  // In place.
  void (*gelu)(Matrix x);

  // These turn one query's scores, which are logarithms to base 2, into the weights of the values:
  // in place, or in `weights`. They return the factor for the weighted sum. Arrays are padded to a
  // panel.
  float (*weigh_f32)(float* scores, int count);
  float (*weigh_int16)(std::byte* weights, float* scores, int count, const float* value_steps);
  float (*weigh_bf16)(std::byte* weights, const float* scores, int count);

  // For one block of keys: row r's logarithms are scores[r] * factors[r]. Gives their largest,
  // their weights as unsigned bytes of which the largest is 255, and the sum of those. Rows are
  // padded to a panel, with zeros in `weights`.
  void (*weigh_bytes)(Matrix weights, float* peaks, float* masses, Matrix scores,
                      const float* factors);
  // Turns each column's peaks, one for each block, into the factors for the blocks' weighted sums.
  void (*weigh_blocks)(Matrix peaks, Matrix masses);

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
