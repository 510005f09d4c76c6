#include "image.h"

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string_view>

namespace harken::emulator {
namespace {

template <class T>
T field(const char* bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes + offset, sizeof value);
  return value;
}

const char* after(std::string_view text, std::string_view label) {
  const size_t at = text.find(label);
  return at == std::string_view::npos ? "" : text.data() + at + label.size();
}

int toolkit_in(std::string_view text) {
  int major = 0;
  int minor = 0;
  std::sscanf(after(text, ", release "), "%d.%d", &major, &minor);
  return 1000 * major + 10 * minor;
}

// The offsets are those of ELF64's file and section headers. ABI 7 has the toolkit as the file's
// version, and ABI 8 in a note.
ImageFacts read_cubin(const char* file) {
  const bool is_old_abi = file[8] < 8;
  const auto flags = field<uint32_t>(file, 48);
  const auto version = field<int>(file, 20);
  ImageFacts facts = {.architecture = static_cast<int>(flags >> (is_old_abi ? 0 : 8) & 0xFF),
                      .toolkit = version / 10 * 1000 + version % 10 * 10};
  const auto section = [&](size_t index) { return file + field<uint64_t>(file, 40) + 64 * index; };
  const auto contents = [&](const char* header) { return file + field<uint64_t>(header, 24); };
  const char* names = contents(section(field<uint16_t>(file, 62)));
  for (size_t i = 0; i < field<uint16_t>(file, 60); ++i) {
    const std::string_view name = names + field<uint32_t>(section(i), 0);
    const auto size = field<uint64_t>(section(i), 32);
    if (name == ".note.nv.tkinfo") facts.toolkit = toolkit_in({contents(section(i)), size});
    if (name.starts_with(".nv.shared.") && size > 0) {
      const int reserved = facts.architecture >= 90 ? 1024 : 0;
      facts.static_shared_bytes[after(name, ".nv.shared.")] = static_cast<int>(size) - reserved;
    }
  }
  return facts;
}

}  // namespace

ImageFacts read_image(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  if (std::strncmp(bytes, "\177ELF", 4) == 0) return read_cubin(bytes);
  ImageFacts facts = {.is_ptx = true, .toolkit = toolkit_in(bytes)};
  std::sscanf(after(bytes, ".target sm_"), "%d", &facts.architecture);
  return facts;
}

}  // namespace harken::emulator
