#include "backends/device_choice.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/card_choice.h"
#include "backends/self_test.h"
#include "base/error.h"

namespace harken {
namespace {

std::string joined(const std::vector<std::string>& clauses) {
  std::string text;
  for (const std::string& clause : clauses) text += (text.empty() ? "" : "; and ") + clause;
  return text;
}

// Its `ops` is null if there is no device that the options allow.
Device open_from(int first_card, std::vector<std::string> refusals, const DeviceOptions& options) {
  cuda::CardChoice choice =
      cuda::choose_card({options.precision, options.device, first_card, options.kernels, self_test,
                         options.kernel_folder, options.kernels_first, options.skip_check});
  refusals.insert(refusals.end(), choice.refusals.begin(), choice.refusals.end());
  if (!choice.ops && options.backend == Backend::kAuto) {
    choice.ops = open_cpu({options.precision, options.threads});
  }
  return {std::move(choice.ops), choice.ordinal,  choice.set,
          choice.image,          choice.saw_card, refusals};
}

}  // namespace

std::string Device::name() const {
  return is_gpu() ? concat(ops->traits().name, " with ", set, " (", image, ')')
                  : ops->traits().name;
}

std::string Device::why() const {
  if (refusals.empty()) return "";
  return (is_gpu() ? "; before that, " : "; the GPU was not used: ") + joined(refusals);
}

std::string Device::reason() const {
  if (!refusals.empty()) return joined(refusals);
  return is_gpu() ? "it is the first choice, and passed the self-test" : "the CPU was asked for";
}

Device open_device(const DeviceOptions& options) {
  if (options.backend == Backend::kCpu) {
    if (options.device >= 0 || !options.kernels.empty()) {
      fail(ErrorCode::kInvalidArgument, options.device >= 0 ? "a device number" : "a kernel set",
           " is for a GPU, but the back end is the CPU. Leave out one of the two.");
    }
    return {open_cpu({options.precision, options.threads})};
  }
  Device device = open_from(0, {}, options);
  if (!device.ops) {
    fail(ErrorCode::kDevice, "cannot use the GPU: ", joined(device.refusals),
         ". The cpu back end runs without it.");
  }
  return device;
}

std::optional<Device> open_device_after(const Device& failed, const std::string& reason,
                                        const DeviceOptions& options) {
  std::vector<std::string> refusals = failed.refusals;
  refusals.push_back(concat(failed.ops->traits().name, " failed: ", reason));
  Device device = open_from(failed.card + 1, refusals, options);
  return device.ops ? std::optional(std::move(device)) : std::nullopt;
}

}  // namespace harken
