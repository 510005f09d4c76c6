#include "backends/cpu/byte_head.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/head.h"
#include "weights/panel.h"

namespace harken::cpu {
namespace {

constexpr int kBlock = ByteHead::kStoredTogether;
constexpr int kKeyWords = ByteHead::kWidth / kWordBytes;
constexpr size_t kKeyPanelBytes = size_t{ByteHead::kWidth} * kPanel;
constexpr size_t kValuePanelBytes = size_t{kBlock} * kPanel;
// Queries whose scores for one block stay in the first cache.
constexpr int kTogether = 24;

int length_of(int block, int keys) { return std::min(kBlock, keys - block * kBlock); }

}  // namespace

struct ByteHead::Keys {
  float steps[kBlock];
  int32_t offsets[kBlock];  // what the queries' offset adds to each score
  std::byte panels[kBlock / kPanel][kKeyPanelBytes];
};

struct ByteHead::Values {
  float steps[kWidth];
  std::byte panels[kWidth / kPanel][kValuePanelBytes];
};

struct ByteHead::Queries {
  Queries(const Machine& machine, Matrix q, Workspace& workspace)
      : words(workspace.row.matrix(q.rows, kKeyWords)) {
    machine.kernels.round_to_int8(words, factors, q, machine.isa.int8_offset);
    for (int r = 0; r < q.rows; ++r) factors[r] *= softness(kWidth);
  }

  Matrix words;
  float factors[kQueryBlock];
};

size_t ByteHead::bytes(int capacity) {
  return ceil_div(capacity, kBlock) * (sizeof(Keys) + sizeof(Values));
}

ByteHead::ByteHead(const Machine& machine, std::byte* memory, int capacity)
    : machine_(machine),
      keys_(reinterpret_cast<Keys*>(memory)),
      values_(reinterpret_cast<Values*>(keys_ + ceil_div(capacity, kBlock))) {}

void ByteHead::store(int first, Matrix k, Matrix v) const {
  prefetch(k);
  Values& values = values_[first / kBlock];
  machine_.kernels.round_columns_to_int8(values.panels[0], kValuePanelBytes, values.steps, v);

  Keys& keys = keys_[first / kBlock];
  for (int r = 0; r < k.rows; r += kPanel) {
    alignas(kLineBytes) float rounded[kPanel][kKeyWords];
    const Matrix words = {rounded, std::min(kPanel, k.rows - r), kKeyWords, kKeyWords};
    machine_.kernels.round_to_int8(words, keys.steps + r, k.slice_rows(r, words.rows), 0);
    write_to_panel(keys.panels[r / kPanel], rounded, kKeyWords, words.rows, kKeyWords);
  }
  std::fill(keys.steps + k.rows, std::end(keys.steps), 0);  // stale ones might be subnormal

  alignas(kLineBytes) uint8_t zero_query[kWidth];
  std::ranges::fill(zero_query, machine_.isa.int8_offset);
  float offsets[kBlock] = {};
  multiply(machine_.isa.multiply_int8, {offsets, 1, k.rows, kBlock},
           {zero_query, 1, kKeyWords, kKeyWords}, {keys.panels[0], kKeyPanelBytes});
  std::ranges::copy(offsets, keys.offsets);
}

void ByteHead::score_block(Matrix scores, const Queries& queries, int block,
                           const float* factors) const {
  const Keys& keys = keys_[block];
  multiply(machine_.isa.multiply_int8, scores, queries.words, {keys.panels[0], kKeyPanelBytes},
           {.column_offsets = keys.offsets, .column_scales = keys.steps, .row_scales = factors});
}

Matrix ByteHead::score(Matrix q, int keys, Workspace& workspace) const {
  const Queries queries(machine_, q, workspace);
  const Matrix scores = workspace.sums.matrix(q.rows, keys);
  for (int block = 0; block * kBlock < keys; ++block) {
    score_block(scores.slice_columns(block * kBlock, length_of(block, keys)), queries, block,
                queries.factors);
  }
  return scores;
}

void ByteHead::attend(Matrix out, Matrix q, int keys, Workspace& workspace) const {
  prefetch(q);
  prefetch(out);
  for (int first = 0; first < q.rows; first += kTogether) {
    const int count = std::min(kTogether, q.rows - first);
    attend_together(out.slice_rows(first, count), q.slice_rows(first, count), keys, workspace);
  }
}

void ByteHead::attend_together(Matrix out, Matrix q, int keys, Workspace& workspace) const {
  const int blocks = ceil_div(keys, kBlock);
  const Queries queries(machine_, q, workspace);
  const Matrix weights = workspace.inputs.matrix(q.rows, blocks * kBlock / kWordBytes);
  const auto weights_of = [&](int block) {
    return weights.slice_columns(block * kBlock / kWordBytes,
                                 ceil_div(length_of(block, keys), kWordBytes));
  };
  // Here each block has a row, and each query a column.
  const Matrix peaks = workspace.scales.matrix(blocks, q.rows);
  const Matrix masses = workspace.outputs.matrix(blocks, q.rows);

  for (int block = 0; block < blocks; ++block) {
    const Matrix scores = workspace.sums.matrix(q.rows, length_of(block, keys));
    score_block(scores, queries, block, nullptr);
    machine_.kernels.weigh_bytes(weights_of(block), peaks.row<float>(block),
                                 masses.row<float>(block), scores, queries.factors);
  }
  machine_.kernels.weigh_blocks(peaks, masses);
  for (int block = 0; block < blocks; ++block) {
    const Values& values = values_[block];
    multiply(machine_.isa.multiply_int8, out, weights_of(block),
             {values.panels[0], kValuePanelBytes},
             {.column_scales = values.steps,
              .row_scales = peaks.row<float>(block),
              .accumulate = block > 0});
  }
}

}  // namespace harken::cpu
