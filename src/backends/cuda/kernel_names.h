// The kernels as the host knows them: by name in an image, and by a typed index in code.
#pragma once

#include <span>

#include "backends/cuda/kernels/catalogue.h"

namespace harken::cuda {

constexpr int kFirstWithMma = 75;
constexpr int kFirstWithBf16 = 80;
constexpr int kFirstWithOverlap = 90;
constexpr int kOnlyWithWgmma = 90;

// A kernel's place in kKernelNames. Its type names the arguments that it takes.
template <class Arguments>
struct Kernel {
  int index;
};

#define HARKEN_NAME(name, ...) "harken_" #name,
constexpr const char* kKernelNames[] = {HARKEN_KERNELS(HARKEN_NAME)};
#undef HARKEN_NAME

// Those that an image must hold. Their places are the same in every image.
constexpr std::span<const char* const> kernel_names(int architecture, bool is_ptx) {
#define HARKEN_COUNT(...) ++count;
  size_t count = 0;
  HARKEN_COMMON_KERNELS(HARKEN_COUNT)
  if (architecture >= kFirstWithMma) {
    HARKEN_MMA_KERNELS(HARKEN_COUNT)
  }
  if (architecture >= kFirstWithBf16) {
    HARKEN_BF16_KERNELS(HARKEN_COUNT)
  }
  if (architecture == kOnlyWithWgmma && !is_ptx) {
    HARKEN_WGMMA_KERNELS(HARKEN_COUNT)
  }
#undef HARKEN_COUNT
  return {kKernelNames, count};
}

namespace kernel {
#define HARKEN_INDEX(name, ...) name##_index,
enum Index { HARKEN_KERNELS(HARKEN_INDEX) };
#undef HARKEN_INDEX
#define HARKEN_CONSTANT(name, Arguments, ...) constexpr Kernel<Arguments> name = {name##_index};
HARKEN_KERNELS(HARKEN_CONSTANT)
#undef HARKEN_CONSTANT
}  // namespace kernel

}  // namespace harken::cuda
