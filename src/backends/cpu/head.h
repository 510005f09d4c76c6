// Attention with one head.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "backends/cpu/machine.h"
#include "backends/ops.h"
#include "weights/panel.h"

namespace harken::cpu {

constexpr int kWidestHead = 128;
// 128 products of int16 queries and keys within this fit in 32 bits.
constexpr int kLargestKey = 4095;
// Queries whose scores are in memory together.
constexpr int kQueryBlock = 96;

// What turns a query's product with a key into a logarithm to base 2.
inline float softness(int width) {
  return std::numbers::log2e_v<float> / std::sqrt(static_cast<float>(width));
}

enum class Arithmetic {
  kF32,
  kInt16,  // with a scale for each query, key and value
  kBf16,   // for instruction sets that have that product
};

// One head's keys and values, laid out for Product. With n values in a word:
//   keys    [capacity / 16][width / n][16] words, for scores = queries · keys
//   values  [width / 16][capacity / n][16] words, for out = weights · values
//   then, for int16, the scale of each key and of each value
// The encoder makes one in scratch memory, and a cache section is a row of them.
class Head {
 public:
  static constexpr int kStoredTogether = kPanel;  // the positions that store() does best with

  static size_t bytes(Arithmetic arithmetic, int capacity, int width) {
    const size_t per_value = arithmetic == Arithmetic::kF32 ? sizeof(float) : sizeof(int16_t);
    const size_t per_key =
        per_value * width + (arithmetic == Arithmetic::kInt16 ? sizeof(float) : 0);
    return 2 * per_key * padded(arithmetic, capacity);
  }

  Head(const Machine& machine, Arithmetic arithmetic, std::byte* memory, int capacity, int width)
      : machine_(machine),
        arithmetic_(arithmetic),
        width_(width),
        capacity_(padded(arithmetic, capacity)),
        keys_(memory),
        values_(keys_ + matrix_bytes()),
        scales_(reinterpret_cast<float*>(values_ + matrix_bytes())) {}

  // Writes positions from `first` on.
  void store(int first, Matrix k, Matrix v) const {
    for (int r = 0, count = 0; r < k.rows; r += count) {
      count = std::min(kPanel - (first + r) % kPanel, k.rows - r);
      store_keys(first + r, k.slice_rows(r, count));
      store_values(first + r, v.slice_rows(r, count));
    }
  }

  // The padding past the last position is multiplied too. Stale steps would often be subnormal
  // numbers, which are very slow on Intel's processors, and stale bf16 values could be NaN.
  void clear_from(int position) const {
    if (is_int16()) {
      for (float* steps : {scales_, scales_ + capacity_})
        std::fill(steps + position, steps + capacity_, 0);
    }
    for (size_t at = 0; is_bf16() && at < matrix_bytes(); at += value_panel_bytes()) {
      std::fill(values_ + at + words(position) * kLineBytes, values_ + at + value_panel_bytes(),
                std::byte());
    }
  }

  // Takes over the first `count` positions of a head of the same shape.
  void copy_from(const Head& other, int count) const {
    std::memcpy(keys_, other.keys_, ceil_div(count, kPanel) * key_panel_bytes());
    for (size_t at = 0; at < matrix_bytes(); at += value_panel_bytes()) {
      std::memcpy(values_ + at, other.values_ + at, static_cast<size_t>(words(count)) * kLineBytes);
    }
    if (!is_int16()) return;
    for (const int first : {0, capacity_})
      std::copy_n(other.scales_ + first, count, scales_ + first);
  }

  // The scores of at most kQueryBlock queries for the first `keys` positions, as logarithms to
  // base 2, in the workspace's sums.
  Matrix score(Matrix q, int keys, Workspace& workspace) const {
    const Matrix scores = workspace.sums.matrix(q.rows, padded(arithmetic_, keys));
    const Matrix queries = is_f32() ? q : workspace.row.matrix(q.rows, words(width_));
    float factors[kQueryBlock];
    std::fill_n(factors, q.rows, 1);
    if (is_int16()) machine_.kernels.round_to_int16(queries, factors, q, kLargestKey);
    if (is_bf16()) machine_.kernels.round_to_bf16(queries, q);
    for (int r = 0; r < q.rows; ++r) factors[r] *= softness(width_);
    multiply(product(), scores, queries, {keys_, key_panel_bytes()},
             {.column_scales = is_int16() ? scales_ : nullptr, .row_scales = factors});
    return scores;
  }

  // Row r attends to the first `keys + growth * r` positions.
  void attend(Matrix out, Matrix q, int keys, Workspace& workspace, int growth = 0) const {
    const RowBlocks blocks(q.rows, kQueryBlock, 1);
    for (int i = 0; i < blocks.count(); ++i) {
      const auto [first, count] = blocks[i];
      attend_block(out.slice_rows(first, count), q.slice_rows(first, count), keys + growth * first,
                   growth, workspace);
    }
  }

 private:
  static int padded(Arithmetic arithmetic, int keys) {
    return round_up(keys, arithmetic == Arithmetic::kBf16 ? 2 * kPanel : kPanel);
  }
  bool is_f32() const { return arithmetic_ == Arithmetic::kF32; }
  bool is_int16() const { return arithmetic_ == Arithmetic::kInt16; }
  bool is_bf16() const { return arithmetic_ == Arithmetic::kBf16; }
  Multiply* product() const {
    const InstructionSet& isa = machine_.isa;
    return is_f32() ? isa.multiply_f32 : is_int16() ? isa.multiply_int16 : isa.multiply_bf16;
  }
  int words(int values) const { return is_f32() ? values : ceil_div(values, 2); }
  size_t matrix_bytes() const {
    return static_cast<size_t>(capacity_) * words(width_) * kWordBytes;
  }
  size_t key_panel_bytes() const { return static_cast<size_t>(words(width_)) * kLineBytes; }
  size_t value_panel_bytes() const { return static_cast<size_t>(words(capacity_)) * kLineBytes; }

  // To 16 bits. Only int16 has steps and a limit.
  void round(Matrix words, Matrix in, int first_step, int limit) const {
    if (is_bf16()) return machine_.kernels.round_to_bf16(words, in);
    machine_.kernels.round_to_int16(words, scales_ + first_step, in, limit);
  }

  // These two take positions within one panel.
  void store_keys(int first, Matrix keys) const {
    alignas(kLineBytes) float rounded[kPanel][kWidestHead / 2];
    if (!is_f32()) {
      const Matrix words = {rounded, keys.rows, width_ / 2, kWidestHead / 2};
      round(words, keys, first, kLargestKey);
      keys = words;
    }
    write_to_panel(keys_ + first / kPanel * key_panel_bytes() + first % kPanel * kWordBytes,
                   keys.data, keys.stride, keys.rows, keys.columns);
  }

  void store_values(int first, Matrix values) const {
    const auto line = [&](int column, int word) {
      return values_ + column / kPanel * value_panel_bytes() + word * kLineBytes;
    };
    if (is_f32()) {
      for (int c = 0; c < width_; c += kPanel) {
        for (int r = 0; r < values.rows; ++r)
          std::memcpy(line(c, first + r), values.row<float>(r) + c, kLineBytes);
      }
      return;
    }
    // An even position starts a word, and the next one completes it.
    alignas(kLineBytes) uint16_t rounded[kPanel + 1][kWidestHead];
    const int odd = first % 2;
    const int end = odd + values.rows;
    for (int c = 0; c < odd * width_; ++c) {
      rounded[0][c] = reinterpret_cast<const uint16_t*>(line(c, first / 2))[c % kPanel * 2];
    }
    round({rounded[odd], values.rows, width_ / 2, kWidestHead / 2}, values, capacity_ + first,
          kLargestValue);
    std::fill_n(rounded[end], width_, 0);
    for (int c = 0; c < width_; c += kPanel) {
      auto* __restrict to = reinterpret_cast<uint16_t*>(line(c, first / 2));
      for (int r = 0; r < end; r += 2, to += 2 * kPanel) {
#pragma GCC unroll 1  // GCC would unroll it first, and then not see the vectors
        for (int i = 0; i < kPanel; ++i) {
          to[2 * i] = rounded[r][c + i];
          to[2 * i + 1] = rounded[r + 1][c + i];
        }
      }
    }
  }

  void attend_block(Matrix out, Matrix q, int keys, int growth, Workspace& workspace) const {
    const RowKernels& kernels = machine_.kernels;
    const int most_keys = keys + growth * (q.rows - 1);
    const Matrix scores = score(q, most_keys, workspace);
    float factors[kQueryBlock];
    const int depth = words(is_bf16() ? scores.columns : most_keys);
    const Matrix weights =
        is_f32() ? scores.slice_columns(0, depth) : workspace.inputs.matrix(q.rows, depth);
    for (int r = 0; r < q.rows; ++r) {
      const int count = keys + growth * r;
      auto* row = weights.row<float>(r);
      auto* bytes = reinterpret_cast<std::byte*>(row);
      factors[r] = is_f32()    ? kernels.weigh_f32(row, count)
                   : is_bf16() ? kernels.weigh_bf16(bytes, scores.row<float>(r), count)
                               : kernels.weigh_int16(bytes, scores.row<float>(r), count,
                                                     scales_ + capacity_);
      std::fill(row + words(count), row + weights.columns, 0);
    }
    multiply(product(), out, weights, {values_, value_panel_bytes()}, {.row_scales = factors});
  }

  const Machine& machine_;
  Arithmetic arithmetic_;
  int width_;
  int capacity_;
  std::byte* keys_;
  std::byte* values_;
  float* scales_;
};

}  // namespace harken::cpu
