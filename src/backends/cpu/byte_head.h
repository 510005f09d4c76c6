// Attention with one head, with both products in 8 bits.
#pragma once

#include "backends/cpu/machine.h"

namespace harken::cpu {

// One head's keys and values, used as a Head is, in half its memory and with half its
// multiplications. Positions come in blocks. Each key has a step, and so has each column of a
// block's values. A query weighs each block against that block's own best score, so that a sharp
// peak does not round the rest of the window away.
class ByteHead {
 public:
  static constexpr int kWidth = 64;
  static constexpr int kStoredTogether = 256;  // positions in a block

  // Weights need all eight bits, and without VNNI bytes multiply no faster than int16 does.
  static bool suits(const InstructionSet& isa) { return isa.int8_offset != 0; }
  static size_t bytes(int capacity);

  ByteHead(const Machine& machine, std::byte* memory, int capacity);

  // Writes the whole block that starts at `first`.
  void store(int first, Matrix k, Matrix v) const;

  // As Head's.
  Matrix score(Matrix q, int keys, Workspace& workspace) const;
  void attend(Matrix out, Matrix q, int keys, Workspace& workspace) const;

 private:
  struct Keys;
  struct Values;
  struct Queries;

  void score_block(Matrix scores, const Queries& queries, int block, const float* factors) const;
  void attend_together(Matrix out, Matrix q, int keys, Workspace& workspace) const;

  const Machine& machine_;
  Keys* keys_;
  Values* values_;
};

}  // namespace harken::cpu
