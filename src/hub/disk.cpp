#include "hub/disk.h"

#include <cerrno>
#include <system_error>

#ifdef _WIN32
#include <io.h>
#include <windows.h>
#else
#include <sys/file.h>
#include <unistd.h>
#endif

namespace harken {
namespace {

#ifdef _WIN32
HANDLE handle_of(const File& file) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(file.get())));
}
#endif

}  // namespace

GrowingFile::GrowingFile(Path path, const char* mode)
    : path_(std::move(path)), file_(open_file(path_, mode)) {}

void GrowingFile::write(std::string_view bytes) {
  write_bytes(file_, std::as_bytes(std::span(bytes)), path_);
}

void GrowingFile::sync() { flush_to_disk(file_, path_); }

// The file is never deleted, since a waiter and a newcomer could then lock different files.
FileLock::FileLock(Path path) : path_(std::move(path)) {
  make_folders(path_.parent_path());
  file_ = open_file(path_, "ab");
}

// Closing would not be enough if a child process had inherited the file.
FileLock::~FileLock() {
#ifdef _WIN32
  UnlockFile(handle_of(file_), 0, 0, 1, 0);
#else
  flock(fileno(file_.get()), LOCK_UN);
#endif
}

bool FileLock::try_lock() {
#ifdef _WIN32
  if (LockFile(handle_of(file_), 0, 0, 1, 0)) return true;
  const std::error_code error(static_cast<int>(GetLastError()), std::system_category());
  if (error.value() != ERROR_LOCK_VIOLATION) check_file_error(error, "lock", path_);
#else
  if (flock(fileno(file_.get()), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) check_file_error({errno, std::generic_category()}, "lock", path_);
#endif
  return false;
}

}  // namespace harken
