// The kernels' own source, compiled for the CPU.
#include "kernels.h"

#include "language.h"

// Not through language.h, since the standard library's headers use this name too.
#define __noinline__                         // NOLINT(bugprone-reserved-identifier)
#include "backends/cuda/kernels/kernels.cu"  // NOLINT(bugprone-suspicious-include)

namespace harken::emulator {

#define HARKEN_ENTRY(name, Arguments, threads, ...)                               \
  {"harken_" #name, sizeof(cuda::Arguments), threads, [](const void* arguments) { \
     cuda::harken_##name(*static_cast<const cuda::Arguments*>(arguments));        \
   }},

std::span<const Entry> entries() {
  using namespace cuda;
  static const Entry all[] = {HARKEN_KERNELS_HERE(HARKEN_ENTRY)};
  return all;
}

}  // namespace harken::emulator
