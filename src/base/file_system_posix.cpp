#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "base/file_system.h"

namespace harken::file_system {

namespace fs = std::filesystem;

std::FILE* open(const Path& path, const char* mode) { return std::fopen(path.c_str(), mode); }

std::FILE* create_held(const Path& path) {
  File file(open(path, "wbxe"));
  if (!file) return nullptr;
  // Another process may have found it before the lock did. Where there are no locks, that one
  // removes nothing.
  const bool is_taken = flock(fileno(file.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (!is_taken && access(path.c_str(), F_OK) == 0) return file.release();
  file.reset();
  errno = EEXIST;
  return nullptr;
}

void remove_unless_held(const Path& path) {
  const int file = ::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return;
  if (flock(file, LOCK_SH | LOCK_NB) == 0) unlink(path.c_str());
  close(file);
}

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
