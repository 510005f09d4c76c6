#include "hub/disk.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.h"

#ifdef _WIN32
#include <io.h>
#include <windows.h>
#else
#include <sys/file.h>
#include <unistd.h>
#endif

namespace harken {
namespace {

namespace fs = std::filesystem;

void check(const std::error_code& error, const char* action, const Path& path) {
  if (!error) return;
  fail(ErrorCode::kFile, "cannot ", action, " ", in_quotes(path), ": ", error.message());
}

#ifdef _WIN32
HANDLE handle_of(const File& file) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(file.get())));
}
#endif

}  // namespace

bool is_file(const Path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

uint64_t file_bytes(const Path& path) {
  std::error_code error;
  const uint64_t bytes = fs::file_size(path, error);
  return error ? 0 : bytes;
}

std::vector<Path> folder_entries(const Path& folder) {
  std::vector<Path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

void make_folders(const Path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  check(error, "create the folder", folder);
}

void move_file(const Path& from, const Path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  check(error, "write", to);
}

void delete_path(const Path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  check(error, "delete", path);
}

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
  if (error.value() != ERROR_LOCK_VIOLATION) check(error, "lock", path_);
#else
  if (flock(fileno(file_.get()), LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) check({errno, std::generic_category()}, "lock", path_);
#endif
  return false;
}

}  // namespace harken
