// A kernel set is one toolkit's images of the kernels: a line of JSON that lists them, and then the
// images end to end. The same bytes are embedded in the library, or lie beside it as a file.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace harken::cuda {

// All the kernels for one architecture, which is 10 * major + minor.
struct Image {
  int architecture = 0;
  bool is_ptx = false;
  std::string_view bytes;
  std::string sha256;

  std::string name() const;  // "sm_86", or "compute_90" for PTX
};

struct KernelSet {
  std::string name;  // "cuda12"
  Path path;         // empty for the set that is embedded
  int toolkit = 0;   // 1000 * major + 10 * minor
  std::vector<Image> images;
  std::string fault;  // why no card can use it, as a clause
  std::shared_ptr<const MappedFile> file;
};

// A digest of the kernels' source. Host code and images that disagree on it may disagree on a
// kernel's arguments too, so a set is used only with the build whose digest it bears.
std::string_view build_hash();

// Empty if the build had no kernels to embed.
std::string_view embedded_set_bytes();

// Anything wrong with the bytes becomes the set's `fault`.
KernelSet parse_kernel_set(std::string_view bytes);

// The sets in `folder` and the embedded one, in the order to try them: the newest toolkit first.
// `wanted` is empty, or keeps only the sets with that name, or is the path of a set's file.
std::vector<KernelSet> find_kernel_sets(const Path& folder, const std::string& wanted);

// The newest cubin that runs on the card, or else the newest PTX. A driver version of 0 is unknown,
// and rules nothing out. Throws kDevice with the reason, as a clause about the set.
const Image& choose_image(const KernelSet& set, int capability, int driver_version);

// A copy in the form that the driver reads: aligned, and followed by a zero. The driver trusts
// what it is given, so an image from a file is first held to its digest.
std::string checked_bytes(const KernelSet& set, const Image& image);

std::string capability_name(int capability);  // "8.6"
std::string version_name(int version);        // "12.9"

}  // namespace harken::cuda
