#include "backends/device_choice.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/cuda_backend.h"
#include "base/error.h"

namespace harken {

Device open_device(const DeviceOptions& options) {
  if (options.backend == Backend::kCpu) {
    if (options.device >= 0) {
      fail(ErrorCode::kInvalidArgument,
           "a device number picks a GPU, but the back end is the CPU. Leave out one of the two.");
    }
    return fall_back_to_cpu(options, "");
  }
  try {
    return {open_cuda({options.precision, options.device}), true};
  } catch (const Error& error) {
    if (options.backend == Backend::kAuto) return fall_back_to_cpu(options, error.what());
    fail(error.code(), "cannot use the GPU: ", error.what(),
         ". The auto and cpu back ends run without it.");
  }
}

Device fall_back_to_cpu(const DeviceOptions& options, const std::string& reason) {
  return {open_cpu({options.precision, options.threads}), false, reason};
}

}  // namespace harken
