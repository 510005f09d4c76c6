// The code that suits each kind of processor.
#pragma once

#include <vector>

#include "backends/cpu/products/product.h"
#include "backends/cpu/row_kernels.h"

namespace harken::cpu {

struct InstructionSet {
  const char* name;
  const char* title;  // for people
  const RowKernels* kernels;
  Multiply* multiply_f32;
  Multiply* multiply_int16;
  Multiply* multiply_int8;
  int int8_offset;  // added to the inputs of multiply_int8: 128 makes them unsigned
  int tile_rows;    // the rows that multiply_int8 takes at a time
  double int8_operations_per_second;  // roughly, on one core
  SetAside* set_aside = nullptr;      // if multiply_int8 needs an Aside
  Multiply* multiply_bf16 = nullptr;  // if it is faster than int16
};

// Those that this build can run on this processor, best first.
std::vector<InstructionSet> usable_instruction_sets();

}  // namespace harken::cpu
