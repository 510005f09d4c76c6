#include "base/files.h"

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <random>
#include <system_error>

#include "base/error.h"

#ifdef _WIN32
#include <io.h>
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace harken {
namespace {

constexpr const char* kTemporarySuffix = ".harken-tmp";

[[noreturn]] void fail_with_errno(const char* action, const Path& path) {
  const int cause = errno;
  fail(ErrorCode::kFile, "cannot ", action, " ", in_quotes(path), ": ",
       std::generic_category().message(cause),
       cause == ENOSPC ? ". Free some space on that disk and try again." : "");
}

std::FILE* open_raw(const Path& path, const char* mode) {
#ifdef _WIN32
  return _wfopen(path.c_str(), Path(mode).c_str());
#else
  return std::fopen(path.c_str(), mode);
#endif
}

// A killed process leaves its temporary file, which may be as large as a model.
void remove_abandoned_temporaries(const Path& path) {
  namespace fs = std::filesystem;
  const std::string prefix = to_utf8(path.filename()) + ".";
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code error;
  for (fs::directory_iterator entry(path.parent_path(), error), end; entry != end;
       entry.increment(error)) {
    const std::string name = to_utf8(entry->path().filename());
    if (name.starts_with(prefix) && name.ends_with(kTemporarySuffix) &&
        entry->last_write_time(error) < long_ago) {
      fs::remove(entry->path(), error);
    }
  }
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

File open_file(const Path& path, const char* mode) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    fail(ErrorCode::kFile, "cannot open ", in_quotes(path), ": it is a folder, not a file");
  }
  File file(open_raw(path, mode));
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
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error) fail(ErrorCode::kFile, "cannot read ", in_quotes(path), ": ", error.message());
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

AtomicFile::AtomicFile(Path path) : path_(std::move(path)), temporary_(path_) {
  remove_abandoned_temporaries(path_);
  temporary_ += concat(".", std::random_device()(), kTemporarySuffix);
  file_.reset(open_raw(temporary_, "wb"));
  if (!file_) fail_with_errno("write", path_);
}

AtomicFile::~AtomicFile() {
  file_.reset();
  std::error_code ignored;
  std::filesystem::remove(temporary_, ignored);
}

void AtomicFile::write(std::span<const std::byte> bytes) { write_bytes(file_, bytes, path_); }

void AtomicFile::commit() {
  flush_to_disk(file_, path_);
  file_.reset();
  std::error_code error;
  std::filesystem::rename(temporary_, path_, error);
  if (error) fail(ErrorCode::kFile, "cannot write ", in_quotes(path_), ": ", error.message());
}

}  // namespace harken
