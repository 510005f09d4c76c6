// The kernels that the emulator can run.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace harken::emulator {

struct Entry {
  std::string_view name;
  size_t argument_bytes;
  unsigned most_threads;
  void (*run_thread)(const void* arguments);
};

std::span<const Entry> entries();

}  // namespace harken::emulator
