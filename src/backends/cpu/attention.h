// Attention within sequences and over a decoder's caches: in f32 under kExact, and otherwise in
// int16 with a scale for each query, key and value of a head.
#pragma once

#include "backends/cpu/machine.h"
#include "backends/ops.h"

namespace harken::cpu {

// Each method is the operation of that name in Ops.
class Attention {
 public:
  // The branch that SAN-M runs beside its attention, on the same values.
  struct Fsmn {
    Matrix out;
    const Memory& memory;
    bool accumulate;
  };

  Attention(Machine& machine, Precision precision) : machine_(machine), precision_(precision) {}

  size_t cache_bytes(int capacity, int width) const;
  // `fsmn` may be null.
  void attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads, const Batch& batch,
                 const Fsmn* fsmn);
  void fill_cache(const DecoderRow* rows, CacheSection section, Matrix k, Matrix v);
  void cross_attention(Matrix out, Matrix q, const DecoderRow* rows, CacheSection section);
  void causal_attention(Matrix out, Matrix q, Matrix k, Matrix v, const DecoderRow* rows,
                        CacheSection section);

 private:
  class Head;

  Head cached_head(const DecoderRow& row, CacheSection section, int head) const;

  // Calls task(rows, head's columns, head, workspace) for each head of each run of rows that share
  // a cache, and clears the idle rows of `out`.
  template <class Task>
  void run_cached(Matrix out, const DecoderRow* rows, CacheSection section, const Task& task);

  Machine& machine_;
  Precision precision_;
  std::vector<Span> runs_;
  std::vector<size_t> offsets_;  // of each sequence's heads in the shared scratch memory
};

}  // namespace harken::cpu
