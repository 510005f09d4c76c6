// Which device runs, and why.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/ops.h"
#include "base/files.h"

namespace harken {

enum class Backend { kAuto, kCpu, kCuda };

struct DeviceOptions {
  Backend backend = Backend::kAuto;
  int device = -1;      // the card; -1 for the first that works
  std::string kernels;  // "cuda12", "cuda13" or a set's file; empty for the first that works
  int threads = 0;
  Precision precision = Precision::kFast;
  Path kernel_folder;          // empty for the library's own
  bool kernels_first = false;  // the other sets are tried after `kernels`
  bool skip_check = false;     // the driver's CUDA version rules nothing out
};

struct Device {
  std::unique_ptr<Ops> ops;
  int card = -1;      // -1 for the CPU
  std::string set;    // the card's kernel set, such as "cuda12"
  std::string image;  // within it, such as "sm_86"
  bool saw_card = false;
  std::vector<std::string> refusals;  // of whatever was tried before it

  bool is_gpu() const { return card >= 0; }
  // Whether the user has reason to expect a better one.
  bool is_second_best() const { return saw_card && !is_gpu(); }
  std::string name() const;
  // Empty, or a clause that starts with "; ".
  std::string why() const;
  // The same as a clause of its own, which is never empty.
  std::string reason() const;
};

// A card is taken once it has passed a self-test. kCuda never falls back to the CPU: it throws
// kDevice with the reasons.
Device open_device(const DeviceOptions& options);

// The next choice, if there is one, after a card that opened has proved unusable for `reason`.
std::optional<Device> open_device_after(const Device& failed, const std::string& reason,
                                        const DeviceOptions& options);

}  // namespace harken
