// The CUDA back end. It needs only the driver, which it loads at run time.
#pragma once

#include <memory>

#include "backends/ops.h"

namespace harken {

struct CudaOptions {
  Precision precision = Precision::kFast;
  int device = -1;  // -1: the first card that works
};

// Throws kDevice with the reason as a clause that can follow "the GPU was not used: ", such as
// "no NVIDIA driver is installed (libcuda.so.1 was not found)".
std::unique_ptr<Ops> open_cuda(const CudaOptions& options);

}  // namespace harken
