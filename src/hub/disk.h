// What the store does on disk. Failures are kFile errors that name the file and the cause.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace harken {

// These three answer for what is missing or unreadable with false, 0 and nothing.
bool is_file(const Path& path);
uint64_t file_bytes(const Path& path);
std::vector<Path> folder_entries(const Path& folder);  // sorted

void make_folders(const Path& folder);
void move_file(const Path& from, const Path& to);
// Deletes a file or a folder, following no link.
void delete_path(const Path& path);

// Unlike an AtomicFile, it keeps what was written, for a later run to continue.
class GrowingFile {
 public:
  // `mode` is "wb" or "ab".
  GrowingFile(Path path, const char* mode);

  void write(std::string_view bytes);
  // Returns once the bytes would survive a power cut.
  void sync();

 private:
  Path path_;
  File file_;
};

// Excludes other threads and processes. The system frees it if its holder is killed.
class FileLock {
 public:
  explicit FileLock(Path path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  bool try_lock();

 private:
  Path path_;
  File file_;
};

}  // namespace harken
