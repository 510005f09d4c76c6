// The one translation unit of the kernels, which nvcc turns into an image for each architecture.
#include "backends/cuda/kernels/catalogue.h"
#include "backends/cuda/kernels/decoder.cuh"
#include "backends/cuda/kernels/exact.cuh"
#include "backends/cuda/kernels/front_end.cuh"
#include "backends/cuda/kernels/heads.cuh"
#include "backends/cuda/kernels/resident_product.cuh"
#include "backends/cuda/kernels/tiled_product.cuh"
#if __CUDA_ARCH__ >= 800
#include "backends/cuda/kernels/attention.cuh"
#endif

namespace harken::cuda {

#define HARKEN_DEFINE(name, Arguments, threads, blocks, body)                       \
  extern "C" __global__ __launch_bounds__(                                          \
      threads, blocks) void harken_##name(const __grid_constant__ Arguments args) { \
    body(args);                                                                     \
  }

HARKEN_COMMON_KERNELS(HARKEN_DEFINE)
#if __CUDA_ARCH__ >= 800
HARKEN_BF16_KERNELS(HARKEN_DEFINE)
#endif

}  // namespace harken::cuda
