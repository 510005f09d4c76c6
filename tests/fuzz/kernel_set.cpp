// A kernel set's file, as far as the bytes that a driver would be given.
#include "backends/cuda/kernel_set.h"

#include "base/checksum.h"
#include "fuzz/fuzzer.h"

namespace harken::fuzz {

std::vector<std::string> prepare() {
  constexpr std::string_view kImage = "image";
  const std::string rest =
      concat(R"(,"bytes":)", kImage.size(), R"(,"sha256":")",
             checksum(ChecksumKind::kSha256, std::as_bytes(std::span(kImage))), R"("})");
  return {concat(R"({"format":"harken-kernels","build":")", cuda::build_hash(),
                 R"(","toolkit":12090,"images":[{"architecture":86,"ptx":false)", rest,
                 R"(,{"architecture":90,"ptx":true)", rest, "]}\n", kImage, kImage)};
}

bool parse(std::string_view input) {
  const Path path = scratch("input.kernels");
  save(path, {input});
  const cuda::KernelSet set = cuda::find_kernel_sets({}, to_utf8(path)).front();
  bool serves = false;
  for (const int card : {61, 86, 120}) {
    try {
      cuda::checked_bytes(set, cuda::choose_image(set, card, 13000));
      serves = true;
    } catch (const Error& error) {
      check_refusal(error, {ErrorCode::kDevice});
    }
  }
  return serves;
}

}  // namespace harken::fuzz
