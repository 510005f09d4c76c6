// Which device runs, and why.
#pragma once

#include <memory>
#include <string>

#include "backends/ops.h"

namespace harken {

enum class Backend { kAuto, kCpu, kCuda };

struct DeviceOptions {
  Backend backend = Backend::kAuto;
  int device = -1;  // the card; -1 for the first that works
  int threads = 0;
  Precision precision = Precision::kFast;
};

struct Device {
  std::unique_ptr<Ops> ops;
  bool is_gpu = false;
  std::string why_no_gpu;  // empty if the GPU runs, or the CPU was asked for
};

// kCuda never falls back: it throws kDevice with the reason.
Device open_device(const DeviceOptions& options);

// For kAuto, when the GPU opened but then proved unusable.
Device fall_back_to_cpu(const DeviceOptions& options, const std::string& reason);

}  // namespace harken
