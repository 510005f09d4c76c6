#include "base/files.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <random>
#include <system_error>

#include "base/error.h"
#include "base/file_system.h"
#include "base/temporaries.h"

#ifdef _WIN32
#include <io.h>
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace harken {
namespace {

void fail_with_errno(const char* action, const Path& path) {
  check_file_error({errno != 0 ? errno : EIO, std::generic_category()}, action, path);
}

const void* map_whole(std::FILE* file, [[maybe_unused]] size_t size) {
#ifdef _WIN32
  auto* handle = reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(file)));
  HANDLE mapping = CreateFileMappingW(handle, nullptr, PAGE_READONLY, 0, 0, nullptr);
  const void* data = mapping ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0) : nullptr;
  if (mapping) CloseHandle(mapping);
  if (data == nullptr) errno = ENOMEM;
  return data;
#else
  const void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
  return data == MAP_FAILED ? nullptr : data;
#endif
}

}  // namespace

Path path_from_utf8(std::string_view text) { return std::u8string(text.begin(), text.end()); }

std::string to_utf8(const Path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

std::string in_quotes(const Path& path) { return '"' + to_utf8(path) + '"'; }

std::optional<std::string> environment_variable(const char* name) {
#ifdef _WIN32
  const wchar_t* value = _wgetenv(Path(name).c_str());
#else
  const char* value = std::getenv(name);
#endif
  if (value == nullptr || *value == 0) return std::nullopt;
  return to_utf8(value);
}

FileStatus file_status(const Path& path) { return file_system::status(path); }

std::vector<Path> folder_entries(const Path& folder) {
  std::vector<Path> entries = file_system::entries(folder);
  std::ranges::sort(entries);
  return entries;
}

Path absolute_path(const Path& path) { return file_system::absolute(path); }

void make_folders(const Path& folder) {
  check_file_error(file_system::create_folders(folder), "create the folder", folder);
}

void move_file(const Path& from, const Path& to) {
  check_file_error(file_system::rename(from, to), "write", to);
}

void delete_path(const Path& path) {
  check_file_error(file_system::remove_all(path), "delete", path);
}

void check_file_error(const std::error_code& error, const char* action, const Path& path) {
  if (!error) return;
  fail(ErrorCode::kFile, "cannot ", action, " ", in_quotes(path), ": ", error.message(),
       error == std::errc::no_space_on_device ? ". Free some space on that disk and try again."
                                              : "");
}

File open_file(const Path& path, const char* mode) {
  if (is_folder(path)) {
    fail(ErrorCode::kFile, "cannot open ", in_quotes(path), ": it is a folder, not a file");
  }
  File file(file_system::open(path, mode));
  if (!file) fail_with_errno("open", path);
  return file;
}

void write_bytes(const File& file, std::span<const std::byte> bytes, const Path& path) {
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) {
    fail_with_errno("write", path);
  }
}

void flush_to_disk(const File& file, const Path& path) {
#ifdef _WIN32
  const bool flushed = std::fflush(file.get()) == 0 && _commit(_fileno(file.get())) == 0;
#else
  const bool flushed = std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0;
#endif
  if (!flushed) fail_with_errno("write", path);
}

MappedFile::MappedFile(const Path& path) {
  const File file = open_file(path, "rb");
  const FileStatus status = file_status(path);
  if (status.kind != FileKind::kFile) {
    fail(ErrorCode::kFile, "cannot read ", in_quotes(path),
         ": it is a pipe or a device, not a file");
  }
  const size_t size = status.bytes;
  if (size == 0) return;
  const void* data = map_whole(file.get(), size);
  if (data == nullptr) fail_with_errno("map", path);
  bytes_ = {static_cast<const std::byte*>(data), size};
}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
#ifdef _WIN32
  UnmapViewOfFile(bytes_.data());
#else
  munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
#endif
}

void MappedFile::evict(std::span<const std::byte> part) const {
  constexpr size_t kLargestPage = 65536;
  const size_t begin = (part.data() - bytes_.data()) / kLargestPage * kLargestPage;
  const size_t size = part.data() + part.size() - bytes_.data() - begin;
  auto* address = const_cast<std::byte*>(bytes_.data() + begin);
#ifdef _WIN32
  VirtualUnlock(address, size);  // on pages that are not locked, this trims the working set
#else
  madvise(address, size, MADV_DONTNEED);
#endif
}

// The temporary's name is hidden, and leaves out the file's own, which may be as long as a name
// can.
AtomicFile::AtomicFile(Path path, Tidying tidying) : path_(std::move(path)) {
  const Path folder = path_.has_parent_path() ? path_.parent_path() : ".";
  if (tidying == kRemoveAbandoned) remove_abandoned_temporaries(folder);
  do {
    temporary_ = folder / concat(".", std::random_device()(), kTemporarySuffix);
    file_.reset(file_system::create_held(temporary_));
  } while (!file_ && errno == EEXIST);
  if (!file_) fail_with_errno("write", path_);
}

AtomicFile::~AtomicFile() {
  if (!file_) return;
  file_.reset();
  file_system::remove_all(temporary_);
}

void AtomicFile::write(std::span<const std::byte> bytes) { write_bytes(file_, bytes, path_); }

void AtomicFile::commit() {
  flush_to_disk(file_, path_);
  move_file(temporary_, path_);  // while it is held, or another process could clear it away
  file_.reset();
}

}  // namespace harken
