// A libcuda.so.1 with one small card, which runs the kernels' source on the CPU.
//
// It checks the host side and the kernels' logic where there is no GPU. It says nothing of the
// machine code, of speed, or of the overlap between launches.
#include "backends/cuda/driver.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#include "block.h"
#include "kernels.h"

namespace harken::cuda {

struct OpaqueGraph {
  std::vector<std::function<Result()>> launches;
};
struct OpaqueGraphExec : OpaqueGraph {};

namespace {

constexpr Result kInvalidValue = 1;
constexpr Result kNoContext = 201;
constexpr Result kNotFound = 500;
constexpr Result kLaunchFailed = 719;
constexpr Result kNotWhileCapturing = 900;
constexpr size_t kMemory = size_t{4} << 30;
constexpr int kSharedPerBlock = (HARKEN_CAPABILITY >= 80 ? 99 : 64) * 1024;

thread_local int contexts = 0;
Graph capture = nullptr;

Result in_context() { return contexts > 0 ? kSuccess : kNoContext; }
Result outside_capture() { return capture != nullptr ? kNotWhileCapturing : in_context(); }

template <class T, class Value>
Result give(T* out, Value value) {
  *out = value;
  return kSuccess;
}

template <class Handle>
Result give_handle(Handle* out) {
  return give(out, reinterpret_cast<Handle>(&capture));
}

Result copy(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return outside_capture();
}

Result run_grid(const emulator::Entry& entry, const LaunchConfig& config, const void* arguments) {
  using emulator::blockIdx;
  emulator::gridDim = {config.grid[0], config.grid[1], config.grid[2]};
  emulator::blockDim = {config.block[0], 1, 1};
  try {
    for (blockIdx.z = 0; blockIdx.z < config.grid[2]; ++blockIdx.z) {
      for (blockIdx.y = 0; blockIdx.y < config.grid[1]; ++blockIdx.y) {
        for (blockIdx.x = 0; blockIdx.x < config.grid[0]; ++blockIdx.x) {
          emulator::run_block(config.shared_bytes, [&] { entry.run_thread(arguments); });
        }
      }
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", entry.name.data(), error.what());
    return kLaunchFailed;
  }
  return kSuccess;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

Result cuInit(unsigned) { return kSuccess; }
Result cuDriverGetVersion(int* version) { return give(version, 13990); }
Result cuGetErrorString(Result, const char** text) { return give(text, "from the emulator"); }
Result cuDeviceGetCount(int* count) { return give(count, 1); }
Result cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }

Result cuDeviceGetName(char* name, int size, int) {
  std::snprintf(name, size, "Emulated sm_%d", HARKEN_CAPABILITY);
  return kSuccess;
}

Result cuDeviceGetAttribute(int* value, int which, int) {
  switch (which) {
    case kDeviceMajor:
      return give(value, HARKEN_CAPABILITY / 10);
    case kDeviceMinor:
      return give(value, HARKEN_CAPABILITY % 10);
    case kDeviceMultiprocessors:
      return give(value, 4);  // so few that small tests reach the plans for large batches
    case kDeviceClockKhz:
      return give(value, 1'500'000);
    case kDeviceSharedPerBlock:
    case kDeviceSharedPerMultiprocessor:
      return give(value, kSharedPerBlock);
    default:
      return kInvalidValue;
  }
}

Result cuDevicePrimaryCtxRetain(Context* context, int) { return give_handle(context); }
Result cuDevicePrimaryCtxRelease_v2(int) { return kSuccess; }
Result cuCtxPushCurrent_v2(Context) { return give(&contexts, contexts + 1); }
Result cuCtxPopCurrent_v2(Context*) { return give(&contexts, contexts - 1); }

Result cuModuleLoadData(Module* module, const void*) { return give_handle(module); }
Result cuModuleUnload(Module) { return in_context(); }

Result cuModuleGetFunction(const emulator::Entry** function, Module, const char* name) {
  const auto entries = emulator::entries();
  const auto found = std::ranges::find(entries, std::string_view(name), &emulator::Entry::name);
  return found == entries.end() ? kNotFound : give(function, &*found);
}

Result cuFuncGetAttribute(int* value, int, Function) { return give(value, 0); }
Result cuFuncSetAttribute(Function, int, int) { return in_context(); }

Result cuLaunchKernelEx(const LaunchConfig* config, const emulator::Entry* entry, void** parameters,
                        void**) {
  if (in_context() != kSuccess) return kNoContext;
  if (config->shared_bytes > kSharedPerBlock || config->block[0] > entry->most_threads ||
      std::max(config->grid[1], config->grid[2]) > 65535) {
    return kInvalidValue;
  }
  const auto* bytes = static_cast<const std::byte*>(parameters[0]);
  const auto launch = [entry, shape = *config,
                       arguments = std::vector(bytes, bytes + entry->argument_bytes)] {
    return run_grid(*entry, shape, arguments.data());
  };
  if (capture == nullptr) return launch();
  capture->launches.emplace_back(launch);
  return kSuccess;
}

Result cuMemGetInfo_v2(size_t* free, size_t* total) { return give(free, *total = kMemory); }

Result cuMemAlloc_v2(void** memory, size_t bytes) {
  if (bytes > kMemory || posix_memalign(memory, 256, bytes) != 0) return kErrorOutOfMemory;
  std::memset(*memory, 0xFF, bytes);
  return in_context();
}

Result cuMemFree_v2(void* memory) {
  if (capture != nullptr) std::abort();  // the host ignores this call's result
  std::free(memory);
  return in_context();
}

Result cuMemAllocHost_v2(void** memory, size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
Result cuMemFreeHost(void* memory) { return cuMemFree_v2(memory); }

Result cuMemsetD8Async(void* to, unsigned char value, size_t bytes, Stream) {
  std::memset(to, value, bytes);
  return outside_capture();
}

Result cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, Stream) {
  return copy(to, from, bytes);
}

Result cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, Stream) {
  return copy(to, from, bytes);
}

Result cuStreamCreate(Stream* stream, unsigned) { return give_handle(stream); }
Result cuStreamDestroy_v2(Stream) { return outside_capture(); }
Result cuStreamSynchronize(Stream) { return outside_capture(); }
Result cuEventCreate(Event* event, unsigned) { return give_handle(event); }
Result cuEventDestroy_v2(Event) { return in_context(); }
Result cuEventRecord(Event, Stream) { return outside_capture(); }
Result cuEventSynchronize(Event) { return outside_capture(); }

Result cuStreamBeginCapture_v2(Stream, int) {
  return capture != nullptr ? kNotWhileCapturing : give(&capture, new OpaqueGraph);
}

Result cuStreamEndCapture(Stream, Graph* graph) {
  *graph = capture;
  return give(&capture, nullptr);
}

Result cuGraphInstantiateWithFlags(GraphExec* ready, Graph graph, uint64_t) {
  return give(ready, new OpaqueGraphExec{*graph});
}

Result cuGraphLaunch(GraphExec graph, Stream) {
  for (const auto& launch : graph->launches) {
    if (const Result result = launch(); result != kSuccess) return result;
  }
  return outside_capture();
}

Result cuGraphDestroy(Graph graph) {
  delete graph;
  return in_context();
}

Result cuGraphExecDestroy(GraphExec graph) {
  delete graph;
  return in_context();
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace harken::cuda
