// A stand-in for libcuda.so.1 and nvcuda.dll, whose cards run the kernels' source on the CPU. Its
// version, cards and faults are those of machine.h.
//
// It checks the host side and the kernels' logic where there is no GPU. It says nothing of the
// machine code, of speed, or of the overlap between launches.
#include "backends/cuda/driver.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <list>
#include <vector>

#include "block.h"
#include "card_memory.h"
#include "cuda/machine.h"
#include "image.h"
#include "kernels.h"

namespace harken::cuda {

struct OpaqueContext {
  const emulator::FakeCard* card;
  emulator::Memory memory;
  int holders = 0;
  int launches = 0;
  Result sticky_error = kSuccess;  // as on a card, a failed kernel spoils the context until reset
};
struct OpaqueFunction {
  const emulator::Entry* entry;
  int toolkit;
  int static_shared_bytes;
  int most_dynamic_shared_bytes;
};
struct OpaqueModule {
  emulator::ImageFacts image;
  std::list<OpaqueFunction> functions;
};
struct OpaqueGraph {
  std::vector<std::function<void()>> launches;
};
struct OpaqueGraphExec : OpaqueGraph {};

namespace {

constexpr Result kInvalidValue = 1;
constexpr Result kNoContext = 201;
constexpr Result kNoBinaryForCard = 209;
constexpr Result kNotFound = 500;
constexpr Result kLaunchFailed = 719;
constexpr Result kNotWhileCapturing = 900;
constexpr int kSharedWithoutAsking = 48 * 1024;

const emulator::Machine machine = emulator::read_machine(HARKEN_CAPABILITY);
std::vector<OpaqueContext> contexts(machine.cards.size());
std::ofstream trace(machine.trace, std::ios::binary);
emulator::Memory pinned;
thread_local Context current = nullptr;
Graph capture = nullptr;

Result in_context() { return current != nullptr ? current->sticky_error : kNoContext; }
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
  unsigned cluster = 1;
  for (const LaunchAttribute& attribute : std::span(config.attributes, config.attribute_count)) {
    if (attribute.id == kLaunchInClusters) cluster = attribute.value[0];
  }
  try {
    for (blockIdx.z = 0; blockIdx.z < config.grid[2]; ++blockIdx.z) {
      for (blockIdx.y = 0; blockIdx.y < config.grid[1]; ++blockIdx.y) {
        for (blockIdx.x = 0; blockIdx.x < config.grid[0]; blockIdx.x += cluster) {
          emulator::run_cluster(cluster, config.shared_bytes, [&] { entry.run_thread(arguments); });
        }
      }
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", entry.name.data(), error.what());
    return kLaunchFailed;
  }
  return kSuccess;
}

// As on a card, a failure shows only at a later call.
void execute(const OpaqueFunction& function, const LaunchConfig& config,
             std::span<const std::byte> arguments) {
  if (current->sticky_error != kSuccess) return;
  if (trace.is_open()) {
    trace << function.entry->name << " grid " << config.grid[0] << ',' << config.grid[1] << ','
          << config.grid[2] << " threads " << config.block[0] << " shared "
          << function.static_shared_bytes + config.shared_bytes << " attributes "
          << config.attribute_count << " arguments" << current->memory.spell(arguments) << '\n'
          << std::flush;
  }
  const emulator::FakeCard& card = *current->card;
  const bool meets_fault =
      ++current->launches > card.sound_launches &&
      (card.faulty_toolkit == 0 || card.faulty_toolkit == function.toolkit / 1000);
  if (meets_fault && card.fault == "launch") {
    current->sticky_error = kLaunchFailed;
    return;
  }
  // Everything else is done rightly, so the result is plausible.
  const bool is_skipped = meets_fault && card.fault == "arithmetic" &&
                          function.entry->name.find("attention") != std::string_view::npos;
  if (!is_skipped) current->sticky_error = run_grid(*function.entry, config, arguments.data());
}

Result judge(const emulator::ImageFacts& image, int capability) {
  if (image.architecture == 0) return kErrorInvalidImage;
  if (image.architecture > capability) return kNoBinaryForCard;
  if (image.is_ptx) return image.toolkit > machine.version ? kErrorUnsupportedPtx : kSuccess;
  if (image.architecture / 10 != capability / 10) return kNoBinaryForCard;
  return image.toolkit / 1000 > machine.version / 1000 ? kErrorInvalidImage : kSuccess;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

Result cuInit(unsigned) { return machine.cards.empty() ? kErrorNoDevice : kSuccess; }
Result cuDriverGetVersion(int* version) {
  return machine.tells_version ? give(version, machine.version) : kInvalidValue;
}
Result cuGetErrorString(Result, const char** text) { return give(text, "from the emulator"); }
Result cuDeviceGetCount(int* count) { return give(count, static_cast<int>(machine.cards.size())); }
Result cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
Result cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return give(bytes, machine.cards.at(device).memory_bytes);
}

Result cuDeviceGetName(char* name, int size, int device) {
  std::snprintf(name, size, "%s", machine.cards.at(device).name.c_str());
  return kSuccess;
}

Result cuDeviceGetAttribute(int* value, int which, int device) {
  const std::optional<int> known = machine.cards.at(device).attribute(which);
  return known ? give(value, *known) : kInvalidValue;
}

Result cuDevicePrimaryCtxRetain(Context* context, int device) {
  OpaqueContext& primary = contexts.at(device);
  primary.card = &machine.cards.at(device);
  if (primary.card->fault == "busy") return kErrorDeviceUnavailable;
  ++primary.holders;
  return give(context, &primary);
}

Result cuDevicePrimaryCtxRelease_v2(int device) {
  if (--contexts.at(device).holders == 0) contexts.at(device) = {};
  return kSuccess;
}

Result cuCtxPushCurrent_v2(Context context) { return give(&current, context); }
Result cuCtxPopCurrent_v2(Context*) { return give(&current, nullptr); }

Result cuModuleLoadData(Module* module, const void* bytes) {
  if (in_context() != kSuccess) return in_context();
  emulator::ImageFacts image = emulator::read_image(bytes);
  const Result verdict = judge(image, current->card->capability);
  return verdict != kSuccess ? verdict : give(module, new OpaqueModule{std::move(image)});
}

Result cuModuleUnload(Module module) {
  delete module;
  return in_context();
}

Result cuModuleGetFunction(Function* function, Module module, const char* name) {
  const auto entries = emulator::entries();
  const auto found = std::ranges::find(entries, std::string_view(name), &emulator::Entry::name);
  if (found == entries.end()) return kNotFound;
  const int fixed = module->image.static_shared_bytes[name];
  module->functions.push_back(
      {&*found, module->image.toolkit, fixed, kSharedWithoutAsking - fixed});
  return give(function, &module->functions.back());
}

Result cuFuncGetAttribute(int* value, int which, Function function) {
  return which == kFunctionStaticShared ? give(value, function->static_shared_bytes)
                                        : kInvalidValue;
}

Result cuFuncSetAttribute(Function function, int which, int value) {
  if (in_context() != kSuccess) return in_context();
  const bool fits = function->static_shared_bytes + value <= current->card->shared_per_block;
  if (which != kFunctionMostDynamicShared || !fits) return kInvalidValue;
  return give(&function->most_dynamic_shared_bytes, value);
}

Result cuLaunchKernelEx(const LaunchConfig* config, Function function, void** parameters, void**) {
  if (in_context() != kSuccess) return in_context();
  if (config->shared_bytes > function->most_dynamic_shared_bytes ||
      config->block[0] > function->entry->most_threads ||
      std::max(config->grid[1], config->grid[2]) > 65535) {
    return kInvalidValue;
  }
  const auto* bytes = static_cast<const std::byte*>(parameters[0]);
  auto launch =
      [function, shape = *config,
       attributes = std::vector(config->attributes, config->attributes + config->attribute_count),
       arguments = std::vector(bytes, bytes + function->entry->argument_bytes)]() mutable {
        shape.attributes = attributes.data();
        execute(*function, shape, arguments);
      };
  if (capture == nullptr) {
    launch();
  } else {
    capture->launches.emplace_back(launch);
  }
  return kSuccess;
}

Result cuMemGetInfo_v2(size_t* free, size_t* total) {
  if (in_context() != kSuccess) return in_context();
  *total = current->card->memory_bytes;
  return give(free, *total - current->memory.used_bytes());
}

Result cuMemAlloc_v2(void** memory, size_t bytes) {
  if (in_context() != kSuccess) return in_context();
  *memory = current->memory.allocate(bytes, current->card->memory_bytes);
  return *memory != nullptr ? kSuccess : kErrorOutOfMemory;
}

Result cuMemFree_v2(void* memory) {
  if (capture != nullptr) std::abort();  // the host ignores this call's result
  current->memory.release(memory);
  return in_context();
}

Result cuMemAllocHost_v2(void** memory, size_t bytes) {
  return in_context() != kSuccess ? in_context() : give(memory, pinned.allocate(bytes, SIZE_MAX));
}

Result cuMemFreeHost(void* memory) {
  pinned.release(memory);
  return in_context();
}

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
  if (outside_capture() != kSuccess) return outside_capture();
  for (const auto& launch : graph->launches) launch();
  return kSuccess;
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
