#include "backends/cpu/attention.h"

#include <algorithm>

#include "backends/cpu/head.h"

namespace harken::cpu {
namespace {

void prefetch(Matrix matrix) {
  for (int r = 0; r < matrix.rows; ++r) {
    for (int c = 0; c < matrix.columns; c += kPanel)
      __builtin_prefetch(matrix.row<float>(r) + c, 0, 2);
  }
}

Span overlap(Span a, Span b) {
  const int start = std::max(a.start, b.start);
  return {start, std::min(a.start + a.length, b.start + b.length) - start};
}

}  // namespace

// A thread keeps to the rows that it had in the linear layers, so that only the keys and values
// pass between cores, and those after rounding.
void Attention::attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads, const Batch& queries,
                          const Span* keys, const Fsmn* fsmn) {
  const std::span sequences(keys, queries.count);
  const int width = q.columns / heads;
  const Arithmetic arithmetic = precision_ == Precision::kExact         ? Arithmetic::kF32
                                : machine_.isa.multiply_bf16 != nullptr ? Arithmetic::kBf16
                                                                        : Arithmetic::kInt16;
  offsets_.assign(1, 0);
  for (const Span& sequence : sequences) {
    offsets_.push_back(offsets_.back() + heads * Head::bytes(arithmetic, sequence.length, width));
  }
  if (offsets_.back() == 0) return;
  auto* memory = machine_.shared.panels.reserve<std::byte>(offsets_.back());
  const auto head_of = [&](size_t i, int head) {
    const int length = sequences[i].length;
    return Head(machine_, arithmetic,
                memory + offsets_[i] + head * Head::bytes(arithmetic, length, width), length,
                width);
  };

  machine_.run_sequences(
      {keys, queries.count}, kPanel, [&](int i, int first, int end, Workspace& /*workspace*/) {
        const Span rows = {sequences[i].start + first, end - first};
        for (int head = 0; head < heads; ++head) {
          const Span columns = {head * width, width};
          const Head packed = head_of(i, head);
          packed.store(first, part_of(k, rows, columns), part_of(v, rows, columns));
          if (end == sequences[i].length) packed.clear_from(end);
        }
      });

  // Within a thread's share, all the blocks of one head come before the next head's.
  constexpr int kFewestQueries = 12;
  const int shares = std::min(machine_.threads(), ceil_div(q.rows, kFewestQueries));
  const RowBlocks blocks(q.rows, kQueryBlock, shares);
  const int per_share = blocks.count() / shares;
  machine_.run(blocks.count() * heads, [&](int index, Workspace& workspace) {
    const Span block = blocks[index / (per_share * heads) * per_share + index % per_share];
    const int head = index / per_share % heads;
    const Span columns = {head * width, width};
    for (size_t i = 0; i < sequences.size(); ++i) {
      const Span sequence = sequences[i];
      const Span rows = overlap(block, queries.spans[i]);
      if (rows.length <= 0) continue;
      Memory part;
      if (fsmn != nullptr) {
        part = {fsmn->memory.taps.slice_columns(columns.start, width), fsmn->memory.left};
        prefetch(part.taps);
      }
      head_of(i, head).attend(part_of(out, rows, columns), part_of(q, rows, columns),
                              sequence.length, 0, workspace);
      if (fsmn == nullptr) continue;
      const int first = rows.start - sequence.start;
      machine_.kernels.fsmn(part_of(fsmn->out, sequence, columns), part_of(v, sequence, columns),
                            part, first, first + rows.length, fsmn->accumulate);
    }
  });
}

}  // namespace harken::cpu
