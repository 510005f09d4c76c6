// The one translation unit of the kernels, which nvcc turns into an image for each architecture.
#include "backends/cuda/kernels/catalogue.h"
#include "backends/cuda/kernels/decoder_alignment.cuh"
#include "backends/cuda/kernels/decoder_tokens.cuh"
#include "backends/cuda/kernels/exact.cuh"
#include "backends/cuda/kernels/front_end.cuh"
#include "backends/cuda/kernels/heads.cuh"
#include "backends/cuda/kernels/mix_rows.cuh"
#include "backends/cuda/kernels/resident_product.cuh"
#include "backends/cuda/kernels/row_product.cuh"
#include "backends/cuda/kernels/tiled_product.cuh"
#if __CUDA_ARCH__ >= 800
#include "backends/cuda/kernels/split_attention.cuh"
#endif
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "backends/cuda/kernels/layer_end.cuh"
#include "backends/cuda/kernels/split_layer_end.cuh"
#include "backends/cuda/kernels/streamed_product.cuh"
#include "backends/cuda/kernels/teamed_attention.cuh"
#endif

namespace harken::cuda {

#if __CUDA_ARCH__ >= 700
#define HARKEN_CONSTANT_ARGUMENT const __grid_constant__
#else
#define HARKEN_CONSTANT_ARGUMENT const
#endif

// Without tensor cores a product's sums take four times the registers, so no kernel is held to few.
// Nor is one whose blocks would be too many for Turing's 1,024 threads.
HARKEN_PORTABLE constexpr int least_blocks(int threads, int blocks) {
  return kHasMma && (__CUDA_ARCH__ >= 800 || threads * blocks <= 1024) ? blocks : 1;
}

#define HARKEN_DEFINE(name, Arguments, threads, blocks, body)                                      \
  extern "C" __global__ __launch_bounds__(                                                         \
      threads,                                                                                     \
      least_blocks(threads, blocks)) void harken_##name(HARKEN_CONSTANT_ARGUMENT Arguments args) { \
    body(args);                                                                                    \
  }

HARKEN_KERNELS_HERE(HARKEN_DEFINE)

}  // namespace harken::cuda
