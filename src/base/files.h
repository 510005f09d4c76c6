// Files and paths, the same on every system. Text is UTF-8, and failures name the file.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace harken {

using Path = std::filesystem::path;

Path path_from_utf8(std::string_view text);
std::string to_utf8(const Path& path);
// The path in double quotes, for messages.
std::string in_quotes(const Path& path);

// Nothing if the variable is unset or empty.
std::optional<std::string> environment_variable(const char* name);

// Use these rather than std::filesystem's, which cannot reach long or network paths on Windows.
// They follow links, and take what cannot be reached for missing.
enum class FileKind { kMissing, kFile, kFolder, kOther };
struct FileStatus {
  FileKind kind = FileKind::kMissing;
  uint64_t bytes = 0;  // of a file
  std::chrono::system_clock::time_point modified;
};
FileStatus file_status(const Path& path);
inline bool path_exists(const Path& path) { return file_status(path).kind != FileKind::kMissing; }
inline bool is_file(const Path& path) { return file_status(path).kind == FileKind::kFile; }
inline bool is_folder(const Path& path) { return file_status(path).kind == FileKind::kFolder; }
inline uint64_t file_bytes(const Path& path) { return file_status(path).bytes; }
std::vector<Path> folder_entries(const Path& folder);  // sorted
Path absolute_path(const Path& path);

// These three throw kFile.
void make_folders(const Path& folder);
void move_file(const Path& from, const Path& to);
// Deletes a file or a folder, following no link.
void delete_path(const Path& path);
// Throws kFile, saying "cannot ACTION PATH" and why, if there is an error.
void check_file_error(const std::error_code& error, const char* action, const Path& path);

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
  // Looking for what killed processes have left takes a listing of the folder.
  enum Tidying { kRemoveAbandoned, kLeaveOthers };
  explicit AtomicFile(Path path, Tidying tidying = kRemoveAbandoned);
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
