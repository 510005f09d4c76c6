#include "backends/cpu/attention.h"

#include <algorithm>

#include "backends/cpu/byte_head.h"

namespace harken::cpu {
namespace {

Span overlap(Span a, Span b) {
  const int start = std::max(a.start, b.start);
  return {start, std::min(a.start + a.length, b.start + b.length) - start};
}

}  // namespace

struct Attention::Job {
  Matrix out, q, k, v;
  int heads;
  const Batch& queries;
  const Span* keys;
  const Fsmn* fsmn;
};

Arithmetic Attention::arithmetic() const {
  if (precision_ == Precision::kExact) return Arithmetic::kF32;
  return machine_.isa.multiply_bf16 != nullptr ? Arithmetic::kBf16 : Arithmetic::kInt16;
}

void Attention::attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads, const Batch& queries,
                          const Span* keys, const Fsmn* fsmn) {
  const int width = q.columns / heads;
  run(
      {out, q, k, v, heads, queries, keys, fsmn},
      [&](int length) { return Head::bytes(arithmetic(), length, width); },
      [&](std::byte* memory, int length) {
        return Head(machine_, arithmetic(), memory, length, width);
      });
}

void Attention::rough_attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads,
                                const Batch& batch) {
  if (arithmetic() != Arithmetic::kInt16 || !ByteHead::suits(machine_.isa))
    return attention(out, q, k, v, heads, batch, batch.spans, nullptr);
  run({out, q, k, v, heads, batch, batch.spans, nullptr}, ByteHead::bytes,
      [&](std::byte* memory, int length) { return ByteHead(machine_, memory, length); });
}

// A thread keeps to the rows that it had in the linear layers, so that only the keys and values
// pass between cores, and those after rounding.
template <class Bytes, class MakeHead>
void Attention::run(const Job& job, Bytes bytes, MakeHead make_head) {
  const Matrix out = job.out, q = job.q, k = job.k, v = job.v;
  const int heads = job.heads;
  const Fsmn* fsmn = job.fsmn;
  const std::span sequences(job.keys, job.queries.count);
  const int width = q.columns / heads;
  offsets_.assign(1, 0);
  for (const Span& sequence : sequences)
    offsets_.push_back(offsets_.back() + heads * bytes(sequence.length));
  if (offsets_.back() == 0) return;
  auto* memory = machine_.shared.panels.reserve<std::byte>(offsets_.back());
  const auto head_of = [&](size_t i, int head) {
    const int length = sequences[i].length;
    return make_head(memory + offsets_[i] + head * bytes(length), length);
  };

  machine_.run_sequences({job.keys, job.queries.count}, decltype(head_of(0, 0))::kStoredTogether,
                         [&](int i, int first, int end, Workspace& /*workspace*/) {
                           const Span rows = {sequences[i].start + first, end - first};
                           for (int head = 0; head < heads; ++head) {
                             const Span columns = {head * width, width};
                             const auto packed = head_of(i, head);
                             packed.store(first, part_of(k, rows, columns),
                                          part_of(v, rows, columns));
                             if constexpr (requires { packed.clear_from(end); }) {
                               if (end == sequences[i].length) packed.clear_from(end);
                             }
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
      const Span rows = overlap(block, job.queries.spans[i]);
      if (rows.length <= 0) continue;
      Memory part;
      if (fsmn != nullptr) {
        part = {fsmn->memory.taps.slice_columns(columns.start, width), fsmn->memory.left};
        prefetch(part.taps);
      }
      head_of(i, head).attend(part_of(out, rows, columns), part_of(q, rows, columns),
                              sequence.length, workspace);
      if (fsmn == nullptr) continue;
      const int first = rows.start - sequence.start;
      machine_.kernels.fsmn(part_of(fsmn->out, sequence, columns), part_of(v, sequence, columns),
                            part, first, first + rows.length, fsmn->accumulate);
    }
  });
}

}  // namespace harken::cpu
