// Files and paths, the same on every system. Text is UTF-8, and failures name the file.
#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace harken {

using Path = std::filesystem::path;

Path path_from_utf8(std::string_view text);
std::string to_utf8(const Path& path);
// The path in double quotes, for messages.
std::string in_quotes(const Path& path);

// Nothing if the variable is unset or empty.
std::optional<std::string> environment_variable(const char* name);

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// `mode` is fopen's. Throws kFile.
File open_file(const Path& path, const char* mode);

// `path` is for the message. These throw kFile.
void write_bytes(const File& file, std::span<const std::byte> bytes, const Path& path);
void flush_to_disk(const File& file, const Path& path);

// A whole file, read-only.
class MappedFile {
 public:
  explicit MappedFile(const Path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }
  // Stops counting a part against the process's memory. It stays readable.
  void evict(std::span<const std::byte> part) const;

 private:
  std::span<const std::byte> bytes_;
};

// Writes beside `path` and renames on commit(), so no reader ever sees half a file.
class AtomicFile {
 public:
  explicit AtomicFile(Path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

 private:
  Path path_;
  Path temporary_;
  File file_;
};

}  // namespace harken
