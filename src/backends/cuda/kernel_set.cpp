#include "backends/cuda/kernel_set.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "base/error.h"
#include "base/json.h"

namespace harken::cuda {
namespace {

constexpr const char* kSetNames[] = {"cuda13", "cuda12"};
constexpr int kOldestCapability = 60;
constexpr int kOldestOfCuda13 = 75;
constexpr size_t kLongestHeader = 1 << 16;
constexpr const char* kDamaged = "it is damaged, or is no kernel set; download it again";

KernelSet open_file_set(const Path& path, const std::string& name) {
  KernelSet set;
  try {
    auto file = std::make_shared<const MappedFile>(path);
    set = parse_kernel_set(file->text());
    set.file = std::move(file);
  } catch (const Error& error) {
    set.fault = error.what();
  }
  if (set.name.empty()) set.name = name;
  set.path = path;
  return set;
}

std::string remedy_for_absence(const KernelSet& set, int capability) {
  if (capability < kOldestCapability) return "Harken needs a GTX 10 or a later card";
  if (capability < kOldestOfCuda13 && set.toolkit >= 13000) return "this card needs cuda12";
  return concat("use a released archive, or build with -DCMAKE_CUDA_ARCHITECTURES=", capability);
}

}  // namespace

std::string Image::name() const { return concat(is_ptx ? "compute_" : "sm_", architecture); }

std::string capability_name(int capability) {
  return concat(capability / 10, '.', capability % 10);
}

std::string version_name(int version) { return concat(version / 1000, '.', version % 1000 / 10); }

KernelSet parse_kernel_set(std::string_view bytes) {
  const size_t line_end = bytes.substr(0, kLongestHeader).find('\n');
  if (line_end == std::string_view::npos) return {.fault = kDamaged};
  KernelSet set;
  try {
    const auto header = nlohmann::json::parse(bytes.substr(0, line_end));
    if (header.at("format") != "harken-kernels") return {.fault = kDamaged};
    set.toolkit = whole_number(header.at("toolkit"));
    set.name = concat("cuda", set.toolkit / 1000);
    if (header.at("build").get<std::string>() != build_hash()) {
      set.fault =
          "it was made for another version of Harken; replace it with this version's, or delete it";
      return set;
    }
    bytes.remove_prefix(line_end + 1);
    for (const auto& image : header.at("images")) {
      const auto size = whole_number<size_t>(image.at("bytes"));
      if (size > bytes.size()) return {.name = set.name, .fault = kDamaged};
      set.images.push_back({whole_number(image.at("architecture")), image.at("ptx"),
                            bytes.substr(0, size), image.at("sha256")});
      bytes.remove_prefix(size);
    }
  } catch (const nlohmann::json::exception&) {
    return {.fault = kDamaged};
  }
  if (set.images.empty()) set.fault = kDamaged;
  return set;
}

std::vector<KernelSet> find_kernel_sets(const Path& folder, const std::string& wanted) {
  if (!wanted.empty() && std::ranges::find(kSetNames, wanted) == std::end(kSetNames)) {
    const Path path = path_from_utf8(wanted);
    if (!path_exists(path)) {
      fail(ErrorCode::kInvalidArgument, "there is no kernel set ", in_quotes(path),
           ". Name cuda12, cuda13, or a .kernels file.");
    }
    return {open_file_set(path, "kernels")};
  }

  std::vector<KernelSet> sets;
  for (const char* name : kSetNames) {
    const Path path = folder / concat("harken-", name, ".kernels");
    // An empty folder would mean the current one, whose files are not ours to run.
    if (!folder.empty() && path_exists(path)) sets.push_back(open_file_set(path, name));
  }
  if (!embedded_set_bytes().empty()) sets.push_back(parse_kernel_set(embedded_set_bytes()));
  std::ranges::stable_sort(sets, std::greater(), &KernelSet::name);
  std::erase_if(sets, [&](const KernelSet& set) { return !wanted.empty() && set.name != wanted; });
  return sets;
}

const Image& choose_image(const KernelSet& set, int capability, int driver_version) {
  if (!set.fault.empty()) fail(ErrorCode::kDevice, set.fault);
  const Image* best = nullptr;
  std::string present;
  const auto merit = [](const Image& image) {
    return std::pair(!image.is_ptx, image.architecture);
  };
  for (const Image& image : set.images) {
    present += concat(present.empty() ? "" : ", ", capability_name(image.architecture),
                      image.is_ptx ? " and later" : "");
    const bool runs = image.architecture <= capability &&
                      (image.is_ptx || image.architecture / 10 == capability / 10);
    if (runs && (best == nullptr || merit(image) > merit(*best))) best = &image;
  }
  if (best == nullptr) {
    fail(ErrorCode::kDevice, "it has no code for compute capability ", capability_name(capability),
         ", only for ", present, "; ", remedy_for_absence(set, capability));
  }

  // A cubin loads on any driver of its toolkit's major version. PTX needs the minor one too.
  const int needed = best->is_ptx ? set.toolkit : set.toolkit / 1000 * 1000;
  if (driver_version != 0 && driver_version < needed) {
    fail(ErrorCode::kDevice, "it needs a driver for CUDA ", version_name(needed),
         ", and this one runs CUDA ", version_name(driver_version), "; update the driver");
  }
  return *best;
}

std::string checked_bytes(const KernelSet& set, const Image& image) {
  const auto bytes = std::as_bytes(std::span(image.bytes));
  if (set.file && checksum(ChecksumKind::kSha256, bytes) != image.sha256) {
    fail(ErrorCode::kDevice, kDamaged);
  }
  return std::string(image.bytes);
}

}  // namespace harken::cuda
