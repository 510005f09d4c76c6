// Attention within sequences.
#pragma once

#include "backends/cpu/head.h"
#include "backends/cpu/machine.h"
#include "backends/ops.h"

namespace harken::cpu {

class Attention {
 public:
  // The branch that SAN-M runs beside its attention, on the same values.
  struct Fsmn {
    Matrix out;
    const Memory& memory;
    bool accumulate;
  };

  Attention(Machine& machine, Precision precision) : machine_(machine), precision_(precision) {}

  // As Ops::cross_attention. `fsmn` is null unless the keys lie where the queries do.
  void attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads, const Batch& queries,
                 const Span* keys, const Fsmn* fsmn);

  // As Ops::rough_attention.
  void rough_attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads, const Batch& batch);

 private:
  struct Job;
  template <class Bytes, class MakeHead>
  void run(const Job& job, Bytes bytes, MakeHead make_head);
  Arithmetic arithmetic() const;

  Machine& machine_;
  Precision precision_;
  std::vector<size_t> offsets_;  // of each sequence's heads in the shared scratch memory
};

}  // namespace harken::cpu
