// Holds our declarations of the driver API to NVIDIA's header.
#include "backends/cuda/driver.h"

#include <gtest/gtest.h>

#include <string>
#include <type_traits>
#include <vector>

namespace harken::cuda {
namespace {

// Enough of a type to tell that two declarations are passed alike.
template <class T>
std::string shape_of() {
  using Pointee = std::remove_pointer_t<T>;
  if constexpr (!std::is_pointer_v<T>) {
    return std::to_string(sizeof(T));
  } else if constexpr (std::is_scalar_v<Pointee>) {
    return shape_of<Pointee>() + "*";
  } else {
    return "handle";
  }
}

template <class Returned, class... Parameters>
std::vector<std::string> shapes_of(Returned (*)(Parameters...)) {
  return {shape_of<Returned>(), shape_of<Parameters>()...};
}

struct Declaration {
  std::string symbol;
  std::vector<std::string> shapes;
  bool operator==(const Declaration&) const = default;
};

#define HARKEN_OURS(name, suffix, ...) {#name #suffix, shapes_of(Driver().name)},
std::vector<Declaration> ours() { return {HARKEN_DRIVER_FUNCTIONS(HARKEN_OURS)}; }

}  // namespace
}  // namespace harken::cuda

// Only now, because its macros rename the functions to their current versions.
#include <cuda.h>

namespace harken::cuda {
namespace {

#define HARKEN_SPELL(name) #name
#define HARKEN_THEIRS(name, ...) \
  {HARKEN_SPELL(name), shapes_of(static_cast<decltype(&::name)>(nullptr))},

TEST(Driver, FunctionsMatchTheHeader) {
  const std::vector<Declaration> theirs = {HARKEN_DRIVER_FUNCTIONS(HARKEN_THEIRS)};
  for (size_t i = 0; const Declaration& declaration : ours()) {
    EXPECT_EQ(declaration.symbol, theirs[i].symbol);
    EXPECT_EQ(declaration.shapes, theirs[i].shapes) << declaration.symbol;
    ++i;
  }
}

TEST(Driver, ConstantsMatchTheHeader) {
  EXPECT_EQ(kSuccess, CUDA_SUCCESS);
  EXPECT_EQ(kErrorOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(kErrorStubLibrary, CUDA_ERROR_STUB_LIBRARY);
  EXPECT_EQ(kErrorDeviceUnavailable, CUDA_ERROR_DEVICE_UNAVAILABLE);
  EXPECT_EQ(kErrorNoDevice, CUDA_ERROR_NO_DEVICE);
  EXPECT_EQ(kErrorInvalidImage, CUDA_ERROR_INVALID_IMAGE);
  EXPECT_EQ(kErrorUnsupportedPtx, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  EXPECT_EQ(kErrorLaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT);
  EXPECT_EQ(kErrorDriverMismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
  EXPECT_EQ(kErrorNoPtxCompiler, CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
  EXPECT_EQ(kErrorSystemNotReady, CUDA_ERROR_SYSTEM_NOT_READY);
  EXPECT_EQ(kErrorNoForwardCompatibility, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);
  EXPECT_EQ(kDeviceClockKhz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  EXPECT_EQ(kDeviceMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_EQ(kDeviceMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(kDeviceMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(kDeviceSharedPerMultiprocessor,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  EXPECT_EQ(kDeviceSharedPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_EQ(kFunctionStaticShared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  EXPECT_EQ(kFunctionMostDynamicShared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_EQ(kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
  EXPECT_EQ(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING);
  EXPECT_EQ(kCaptureRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED);

  EXPECT_EQ(kLaunchInClusters, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  EXPECT_EQ(kLaunchBeforePredecessorEnds, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
}

TEST(Driver, StructsMatchTheHeader) {
  EXPECT_EQ(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
  EXPECT_EQ(offsetof(LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(LaunchConfig, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
}

}  // namespace
}  // namespace harken::cuda
