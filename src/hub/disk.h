// The store's growing files and locks. Failures are kFile errors that name the file and the cause.
#pragma once

#include <string_view>

#include "base/files.h"

namespace harken {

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
