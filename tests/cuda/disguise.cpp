// A libcuda.so.1 that wraps the real one, and passes its card off as the first of machine.h: with
// that card's capability, multiprocessors, shared memory and memory. So a card's own plans and
// source path can run on another card, though never its machine code.
#include <dlfcn.h>

#include <cstdio>
#include <map>
#include <mutex>
#include <string>

#include "backends/cuda/driver.h"
#include "cuda/machine.h"

namespace harken::cuda {
namespace {

constexpr Result kInvalidValue = 1;

const emulator::Machine machine = emulator::read_machine(0);
const emulator::FakeCard& card = machine.cards.at(0);
void* const library = dlopen(machine.real.c_str(), RTLD_NOW | RTLD_LOCAL);

#define HARKEN_BIND(name, suffix, ...) \
  reinterpret_cast<decltype(Driver::name)>(dlsym(library, #name #suffix)),
const Driver real = {HARKEN_DRIVER_FUNCTIONS(HARKEN_BIND)};

std::mutex mutex;
std::map<Address, size_t> allocations;
size_t used_bytes = 0;

// PTX for a later card than the real one is relabelled. The driver then refuses it if it holds any
// instruction that the real card lacks.
Result load_module(Module* module, const void* image) {
  std::string ptx = static_cast<const char*>(image);
  const size_t label = ptx.find(".target sm_");
  if (label == std::string::npos) return real.cuModuleLoadData(module, image);
  int major = 0;
  int minor = 0;
  real.cuDeviceGetAttribute(&major, kDeviceMajor, 0);
  real.cuDeviceGetAttribute(&minor, kDeviceMinor, 0);
  const size_t first = ptx.find('_', label) + 1;
  size_t digits = 0;
  if (std::stoi(ptx.substr(first, 4), &digits) > 10 * major + minor) {
    ptx.replace(first, digits, std::to_string(10 * major + minor));
  }
  return real.cuModuleLoadData(module, ptx.c_str());
}

bool fits(Function function, int dynamic_bytes) {
  int static_bytes = 0;
  real.cuFuncGetAttribute(&static_bytes, kFunctionStaticShared, function);
  return static_bytes + dynamic_bytes <= card.shared_per_block;
}

Driver disguised() {
  Driver driver = real;
  driver.cuModuleLoadData = load_module;
  driver.cuDeviceGetName = [](char* name, int size, int) {
    std::snprintf(name, size, "%s", card.name.c_str());
    return kSuccess;
  };
  driver.cuDeviceGetAttribute = [](int* value, int which, int device) {
    const Result result = real.cuDeviceGetAttribute(value, which, device);
    *value = card.attribute(which).value_or(*value);
    return result;
  };
  driver.cuFuncSetAttribute = [](Function function, int which, int value) {
    if (which == kFunctionMostDynamicShared && !fits(function, value)) return kInvalidValue;
    return real.cuFuncSetAttribute(function, which, value);
  };
  driver.cuLaunchKernelEx = [](const LaunchConfig* config, Function function, void** parameters,
                               void** extra) {
    if (!fits(function, static_cast<int>(config->shared_bytes))) return kInvalidValue;
    return real.cuLaunchKernelEx(config, function, parameters, extra);
  };
  driver.cuDeviceTotalMem = [](size_t* bytes, int) {
    *bytes = card.memory_bytes;
    return kSuccess;
  };
  driver.cuMemGetInfo = [](size_t* free, size_t* total) {
    const std::lock_guard lock(mutex);
    *total = card.memory_bytes;
    *free = *total - used_bytes;
    return kSuccess;
  };
  driver.cuMemAlloc = [](Address* address, size_t bytes) {
    const std::lock_guard lock(mutex);
    if (bytes > card.memory_bytes - used_bytes) return kErrorOutOfMemory;
    const Result result = real.cuMemAlloc(address, bytes);
    if (result == kSuccess) used_bytes += allocations[*address] = bytes;
    return result;
  };
  driver.cuMemFree = [](Address address) {
    const std::lock_guard lock(mutex);
    used_bytes -= allocations.extract(address).mapped();
    return real.cuMemFree(address);
  };
  return driver;
}

}  // namespace

// Each is an indirect function: looking it up gives whatever disguised() has in its place.
#define HARKEN_EXPORT(name, suffix, ...)                                       \
  extern "C" decltype(Driver::name) find_##name() { return disguised().name; } \
  extern "C"                                                                   \
      [[gnu::visibility("default"), gnu::ifunc("find_" #name)]] Result name##suffix(__VA_ARGS__);
HARKEN_DRIVER_FUNCTIONS(HARKEN_EXPORT)

}  // namespace harken::cuda
