#include "backends/cuda/kernel_set.h"

#include <string>
#include <utility>

#include "base/error.h"

namespace harken::cuda {
namespace {

std::string capability_name(int architecture) {
  return concat(architecture / 10, '.', architecture % 10);
}

std::string cuda_name(int version) {
  return concat("CUDA ", version / 1000, '.', version % 1000 / 10);
}

}  // namespace

const Image& choose_image(const KernelSet& set, int card_architecture, int driver_version) {
  const Image* best = nullptr;
  std::string present;
  const auto merit = [](const Image& image) {
    return std::pair(!image.is_ptx, image.architecture);
  };
  for (const Image& image : set.images) {
    present += concat(present.empty() ? "" : ", ", capability_name(image.architecture),
                      image.is_ptx ? " and later" : "");
    const bool runs = image.architecture <= card_architecture &&
                      (image.is_ptx || image.architecture / 10 == card_architecture / 10);
    if (runs && (best == nullptr || merit(image) > merit(*best))) best = &image;
  }
  if (best == nullptr) {
    constexpr int kOldest = 75;
    fail(ErrorCode::kDevice, "this build has no kernels for compute capability ",
         capability_name(card_architecture), ", only for ", present,
         card_architecture < kOldest
             ? "; Harken needs an RTX 20, a GTX 16 or a later card"
             : concat("; build with -DCMAKE_CUDA_ARCHITECTURES=", card_architecture));
  }

  // A cubin loads on any driver of its toolkit's major version. PTX needs the minor one too.
  const int needed = best->is_ptx ? set.toolkit : set.toolkit / 1000 * 1000;
  if (driver_version < needed) {
    fail(ErrorCode::kDevice, "the NVIDIA driver runs ", cuda_name(driver_version),
         ", but this build's kernels need ", cuda_name(needed), "; update the driver");
  }
  return *best;
}

}  // namespace harken::cuda
