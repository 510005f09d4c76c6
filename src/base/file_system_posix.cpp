#include "base/file_system.h"

namespace harken::file_system {

namespace fs = std::filesystem;

std::FILE* open(const Path& path, const char* mode) { return std::fopen(path.c_str(), mode); }

FileStatus status(const Path& path) {
  std::error_code error;
  const fs::file_status found = fs::status(path, error);
  if (!fs::exists(found)) return {};
  FileStatus result = {
      .kind = fs::is_directory(found) ? FileKind::kFolder : FileKind::kOther,
      .modified = std::chrono::file_clock::to_sys(fs::last_write_time(path, error))};
  if (const uint64_t bytes = fs::file_size(path, error); !error) {
    result.kind = FileKind::kFile;
    result.bytes = bytes;
  }
  return result;
}

std::vector<Path> entries(const Path& folder) {
  std::vector<Path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    found.push_back(entry->path());
  }
  return found;
}

Path absolute(const Path& path) {
  std::error_code error;
  const Path whole = fs::absolute(path, error);
  return error ? path : whole;
}

std::error_code create_folders(const Path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  return error;
}

std::error_code rename(const Path& from, const Path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  return error;
}

std::error_code remove_all(const Path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  return error;
}

}  // namespace harken::file_system
