// Compiled kernels, and the choice among them for a card and a driver.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "backends/cuda/kernels/catalogue.h"

namespace harken::cuda {

// All the kernels for one architecture, which is 10 * major + minor.
struct Image {
  int architecture;
  bool is_ptx;
  std::span<const std::byte> bytes;  // followed by a zero, since the driver reads PTX as a string
};

struct KernelSet {
  int toolkit = 0;  // 1000 * major + 10 * minor
  std::vector<Image> images;
};

// The set in this library. It has no images if the build had no nvcc.
KernelSet embedded_kernels();

// The newest cubin that runs on the card, or else the newest PTX that the driver can compile for
// it. Throws kDevice with the reason.
const Image& choose_image(const KernelSet& set, int card_architecture, int driver_version);

constexpr int kFirstWithBf16 = 80;

// A kernel's place in kKernelNames. Its type names the arguments that it takes.
template <class Arguments>
struct Kernel {
  int index;
};

#define HARKEN_KERNELS(X) HARKEN_COMMON_KERNELS(X) HARKEN_BF16_KERNELS(X)

#define HARKEN_NAME(name, ...) "harken_" #name,
constexpr const char* kKernelNames[] = {HARKEN_KERNELS(HARKEN_NAME)};
constexpr const char* kCommonKernelNames[] = {HARKEN_COMMON_KERNELS(HARKEN_NAME)};
#undef HARKEN_NAME

// Those that an image must hold. Their places are the same in every image.
constexpr std::span<const char* const> kernel_names(int architecture) {
  return {kKernelNames,
          architecture >= kFirstWithBf16 ? std::size(kKernelNames) : std::size(kCommonKernelNames)};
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
