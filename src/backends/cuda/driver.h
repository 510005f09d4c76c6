// The part of NVIDIA's driver API that we use, declared here so that the host side needs no CUDA
// toolkit. tests/cuda holds these declarations to cuda.h where there is one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace harken::cuda {

using Result = int;
using Address = uint64_t;
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Graph = struct OpaqueGraph*;
using GraphExec = struct OpaqueGraphExec*;

constexpr Result kSuccess = 0;
constexpr Result kErrorOutOfMemory = 2;
constexpr Result kErrorStubLibrary = 34;
constexpr Result kErrorDeviceUnavailable = 46;
constexpr Result kErrorNoDevice = 100;
constexpr Result kErrorInvalidImage = 200;
constexpr Result kErrorNoPtxCompiler = 221;
constexpr Result kErrorUnsupportedPtx = 222;
constexpr Result kErrorLaunchTimeout = 702;
constexpr Result kErrorSystemNotReady = 802;
constexpr Result kErrorDriverMismatch = 803;
constexpr Result kErrorNoForwardCompatibility = 804;

constexpr int kDeviceClockKhz = 13;
constexpr int kDeviceMultiprocessors = 16;
constexpr int kDeviceMajor = 75;
constexpr int kDeviceMinor = 76;
constexpr int kDeviceSharedPerMultiprocessor = 81;
constexpr int kDeviceSharedPerBlock = 97;
constexpr int kFunctionStaticShared = 1;
constexpr int kFunctionMostDynamicShared = 8;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventWithoutTiming = 2;
constexpr int kCaptureRelaxed = 2;

constexpr int kLaunchInClusters = 4;
constexpr int kLaunchBeforePredecessorEnds = 6;

struct LaunchAttribute {
  int32_t id;
  alignas(8) int32_t value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Stream stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// X(name, the suffix of the version that we mean, parameters). All are in CUDA 12.0.
// clang-format off
#define HARKEN_DRIVER_FUNCTIONS(X)                                      \
  X(cuInit, , unsigned)                                                 \
  X(cuDriverGetVersion, , int*)                                         \
  X(cuGetErrorString, , Result, const char**)                           \
  X(cuDeviceGetCount, , int*)                                           \
  X(cuDeviceGet, , int*, int)                                           \
  X(cuDeviceGetName, , char*, int, int)                                 \
  X(cuDeviceTotalMem, _v2, size_t*, int)                                \
  X(cuDeviceGetAttribute, , int*, int, int)                             \
  X(cuDevicePrimaryCtxRetain, , Context*, int)                          \
  X(cuDevicePrimaryCtxRelease, _v2, int)                                \
  X(cuCtxPushCurrent, _v2, Context)                                     \
  X(cuCtxPopCurrent, _v2, Context*)                                     \
  X(cuModuleLoadData, , Module*, const void*)                           \
  X(cuModuleUnload, , Module)                                           \
  X(cuModuleGetFunction, , Function*, Module, const char*)              \
  X(cuFuncGetAttribute, , int*, int, Function)                          \
  X(cuFuncSetAttribute, , Function, int, int)                           \
  X(cuLaunchKernelEx, , const LaunchConfig*, Function, void**, void**)  \
  X(cuMemGetInfo, _v2, size_t*, size_t*)                                \
  X(cuMemAlloc, _v2, Address*, size_t)                                  \
  X(cuMemFree, _v2, Address)                                            \
  X(cuMemAllocHost, _v2, void**, size_t)                                \
  X(cuMemFreeHost, , void*)                                             \
  X(cuMemsetD8Async, , Address, unsigned char, size_t, Stream)          \
  X(cuMemcpyHtoDAsync, _v2, Address, const void*, size_t, Stream)       \
  X(cuMemcpyDtoHAsync, _v2, void*, Address, size_t, Stream)             \
  X(cuStreamCreate, , Stream*, unsigned)                                \
  X(cuStreamDestroy, _v2, Stream)                                       \
  X(cuStreamSynchronize, , Stream)                                      \
  X(cuStreamBeginCapture, _v2, Stream, int)                             \
  X(cuStreamEndCapture, , Stream, Graph*)                               \
  X(cuEventCreate, , Event*, unsigned)                                  \
  X(cuEventDestroy, _v2, Event)                                         \
  X(cuEventRecord, , Event, Stream)                                     \
  X(cuEventSynchronize, , Event)                                        \
  X(cuGraphInstantiateWithFlags, , GraphExec*, Graph, uint64_t)         \
  X(cuGraphLaunch, , GraphExec, Stream)                                 \
  X(cuGraphDestroy, , Graph)                                            \
  X(cuGraphExecDestroy, , GraphExec)
// clang-format on

struct Driver {
#define HARKEN_DECLARE(name, suffix, ...) Result (*name)(__VA_ARGS__) = nullptr;
  HARKEN_DRIVER_FUNCTIONS(HARKEN_DECLARE)
#undef HARKEN_DECLARE

  int version = 0;  // 1000 * major + 10 * minor of the newest CUDA that it runs; 0 if unknown

  // Throws kOutOfMemory or kDevice unless `result` is success. `action` follows "could not".
  void check(Result result, std::string_view action) const {
    if (result != kSuccess) refuse(result, action);
  }

 private:
  [[noreturn]] void refuse(Result result, std::string_view action) const;
};

// Loads and starts the driver. Throws kDevice with the reason. The library is never unloaded,
// because it has threads of its own. With `skip_check`, the driver's version counts as unknown.
Driver load_driver(bool skip_check = false);

// Also true where the driver is too old or too broken to use the card, which its owner should hear.
bool card_seems_present();

// Such as "580.65.06", for reports. Empty if the driver's management library does not tell.
std::string driver_release();

}  // namespace harken::cuda
