// What launch shapes are chosen from.
#pragma once

#include <string>

#include "backends/cuda/kernel_names.h"

namespace harken::cuda {

struct Card {
  std::string name;
  int architecture = 0;  // of the image that runs, which may be older than the card
  int multiprocessors = 0;
  int clock_khz = 0;
  int shared_per_block = 0;  // the most bytes that a kernel may need
  int shared_per_multiprocessor = 0;
  bool runs_ptx = false;
  bool is_shared = false;  // among lanes, and `multiprocessors` is one lane's share

  bool has_mma() const { return architecture >= kFirstWithMma; }
  bool has_bf16() const { return architecture >= kFirstWithBf16; }
  template <class Arguments>
  bool has(Kernel<Arguments> kernel) const {
    return kernel.index < kernel_names(architecture, runs_ptx).size();
  }
};

struct Launch {
  int x = 1;
  int y = 1;
  int z = 1;
  int threads = kBlock;
  int shared_bytes = 0;
  bool spread = false;  // each block is worth a multiprocessor of its own, if there are enough
  // It reads or writes a decoder's rows or caches. Two such launches in a row never overlap, so
  // each may read those before its other inputs exist.
  bool touches_caches = false;
  int cluster = 1;  // blocks along x that run together and reach each other's shared memory
};

}  // namespace harken::cuda
