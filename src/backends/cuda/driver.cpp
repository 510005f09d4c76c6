#include "backends/cuda/driver.h"

#include <string>

#include "backends/cuda/kernel_set.h"
#include "base/error.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace harken::cuda {
namespace {

constexpr int kOldestDriver = 12000;
constexpr const char* kUpdate = "; update it to release 525 or later";

#ifdef _WIN32
constexpr const char* kLibrary = "nvcuda.dll";
constexpr const char* kManagementLibrary = "nvml.dll";

void* open_library(const char* name) {
  return LoadLibraryExA(name, nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
}

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}
#else
constexpr const char* kLibrary = "libcuda.so.1";
constexpr const char* kManagementLibrary = "libnvidia-ml.so.1";

void* open_library(const char* name) { return dlopen(name, RTLD_NOW | RTLD_LOCAL); }

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }
#endif

const char* remedy_for(Result result) {
  switch (result) {
    case kErrorOutOfMemory:
      return "close other programs that use the GPU, or choose a smaller model";
    case kErrorStubLibrary:
      return "the library that was found is the toolkit's stub, so install an NVIDIA driver";
    case kErrorDeviceUnavailable:
      return "another program has the card to itself, or its compute mode forbids all use";
    case kErrorNoDevice:
      return "check that the card is present and that CUDA_VISIBLE_DEVICES does not hide it";
    case kErrorInvalidImage:
    case kErrorUnsupportedPtx:
      return "update the NVIDIA driver";
    case kErrorNoPtxCompiler:
      return "install the whole NVIDIA driver, with its PTX compiler";
    case kErrorSystemNotReady:
      return "start NVIDIA's services, such as the fabric manager";
    case kErrorNoForwardCompatibility:
      return "remove the cuda-compat package, which this card cannot use, or update the driver";
    case kErrorLaunchTimeout:
      return "the display's watchdog stopped the card, so restart the program";
    case kErrorDriverMismatch:
      return "restart the computer to finish updating the NVIDIA driver";
    default:
      return "restart the program, and if it happens again update the driver or use the CPU";
  }
}

}  // namespace

void Driver::refuse(Result result, std::string_view action) const {
  const char* text = nullptr;
  if (cuGetErrorString(result, &text) != kSuccess || text == nullptr) text = "unknown error";
  fail(result == kErrorOutOfMemory ? ErrorCode::kOutOfMemory : ErrorCode::kDevice,
       "CUDA could not ", action, " (error ", result, ": ", text, "); ", remedy_for(result));
}

bool card_seems_present() {
  void* library = open_library(kLibrary);
  if (library == nullptr) return false;
  const auto start = reinterpret_cast<decltype(Driver::cuInit)>(find_symbol(library, "cuInit"));
  const Result result = start != nullptr ? start(0) : kErrorStubLibrary;
  return result != kErrorNoDevice && result != kErrorStubLibrary;
}

Driver load_driver(bool skip_check) {
  void* library = open_library(kLibrary);
  if (library == nullptr) {
    fail(ErrorCode::kDevice, "no NVIDIA driver is installed (", kLibrary, " was not found)");
  }

  Driver driver;
  std::string missing;
  const auto bind = [&]<class Pointer>(Pointer& pointer, const char* name) {
    pointer = reinterpret_cast<Pointer>(find_symbol(library, name));
    if (pointer == nullptr) missing = name;
  };
#define HARKEN_BIND(name, suffix, ...) bind(driver.name, #name #suffix);
  HARKEN_DRIVER_FUNCTIONS(HARKEN_BIND)
#undef HARKEN_BIND
  // This one works before cuInit(), and in every driver.
  if (skip_check || !driver.cuDriverGetVersion ||
      driver.cuDriverGetVersion(&driver.version) != kSuccess) {
    driver.version = 0;
  }
  if (driver.version != 0 && driver.version < kOldestDriver) {
    fail(ErrorCode::kDevice, "the NVIDIA driver is too old (it runs CUDA ",
         version_name(driver.version), ')', kUpdate);
  }
  if (!missing.empty()) {
    fail(ErrorCode::kDevice, "the NVIDIA driver is too old (", kLibrary, " lacks ", missing, ')',
         kUpdate);
  }
  driver.check(driver.cuInit(0), "start");
  return driver;
}

std::string driver_release() {
  void* library = open_library(kManagementLibrary);
  if (library == nullptr) return {};
  const auto start = reinterpret_cast<int (*)()>(find_symbol(library, "nvmlInit_v2"));
  const auto stop = reinterpret_cast<int (*)()>(find_symbol(library, "nvmlShutdown"));
  const auto ask = reinterpret_cast<int (*)(char*, unsigned)>(
      find_symbol(library, "nvmlSystemGetDriverVersion"));
  if (start == nullptr || stop == nullptr || ask == nullptr || start() != 0) return {};
  char release[80] = {};  // NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE
  ask(release, sizeof release);
  stop();
  return release;
}

}  // namespace harken::cuda
