#include "audio/byte_source.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <system_error>
#include <utility>
#include <vector>

#include "audio/container_bytes.h"
#include "base/error.h"

#ifndef _WIN32
#include <unistd.h>
#endif

namespace harken {
namespace {

std::string errno_text() { return std::generic_category().message(errno); }

// Moves bytes from the front of `rest` to `buffer`, and returns their count.
size_t take(std::span<std::byte> buffer, std::span<const std::byte>& rest) {
  const size_t count = std::min(buffer.size(), rest.size());
  std::copy_n(rest.begin(), count, buffer.begin());
  rest = rest.subspan(count);
  return count;
}

ByteReader reader_of(const std::shared_ptr<std::FILE>& file, const std::string& name) {
  return [file, name](std::span<std::byte> buffer) {
    const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get());
    if (std::ferror(file.get()) != 0) {
      fail(ErrorCode::kFile, "cannot read \"", name, "\": ", errno_text());
    }
    return count;
  };
}

ByteSource bytes_of_regular_file(const std::shared_ptr<std::FILE>& file, const std::string& name) {
  fseeko(file.get(), 0, SEEK_END);
  const int64_t size = ftello(file.get());
  std::rewind(file.get());
  return {name, reader_of(file, name),
          [file](int64_t offset) { return fseeko(file.get(), offset, SEEK_SET) == 0; }, size};
}

// It vanishes when it is closed, even if the process is killed. Null on failure. tmpfile() would
// ignore TMPDIR, and on Windows would write to the root of the drive.
File open_temporary_file(const Path& folder) {
#ifdef _WIN32
  return File(_wfopen((folder / concat("harken-", std::random_device()())).c_str(), L"w+bTD"));
#else
  std::string path = folder / "harken-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) return nullptr;
  unlink(path.c_str());
  return File(fdopen(descriptor, "w+b"));
#endif
}

ByteSource copy_to_temporary_file(const ByteReader& reader, const std::string& name) {
  std::error_code error;
  const Path folder = std::filesystem::temp_directory_path(error);
  const auto require = [&](bool succeeded) {
    if (succeeded) return;
    fail(ErrorCode::kFile, "cannot read \"", name, "\": its format needs a temporary copy, which ",
         "failed: ", error ? error.message() : errno_text(),
         ". Give a file instead of a pipe, or make room in the temporary folder.");
  };
  require(!error);
  File file = open_temporary_file(folder);
  require(file != nullptr);
  std::vector<std::byte> buffer(65536);
  while (const size_t count = reader(buffer)) {
    require(std::fwrite(buffer.data(), 1, count, file.get()) == count);
  }
  require(std::fflush(file.get()) == 0);
  return bytes_of_regular_file(std::move(file), name);
}

// Lets the start of a pipe be looked at, and then read again.
class PeekedPipe {
 public:
  explicit PeekedPipe(ByteReader reader) : reader_(std::move(reader)) {
    constexpr size_t kPeekBytes = 2048;  // FFmpeg waits for as many itself
    std::string peeked(kPeekBytes, '\0');
    std::span<std::byte> room = std::as_writable_bytes(std::span(peeked));
    while (!room.empty() && !ended_) room = room.subspan(read(room));
    head_ = peeked.substr(0, kPeekBytes - room.size());
    unread_ = std::as_bytes(std::span(head_));
  }
  PeekedPipe(const PeekedPipe&) = delete;
  PeekedPipe& operator=(const PeekedPipe&) = delete;

  std::string_view head() const { return head_; }

  size_t read(std::span<std::byte> buffer) {
    if (!unread_.empty()) return take(buffer, unread_);
    // FFmpeg asks again after the end, and a terminal would wait for more.
    const size_t count = ended_ ? 0 : reader_(buffer);
    ended_ = count == 0;
    return count;
  }

 private:
  ByteReader reader_;
  std::string head_;
  std::span<const std::byte> unread_;
  bool ended_ = false;
};

}  // namespace

ByteSource bytes_of_file(const Path& path) {
  const std::shared_ptr<std::FILE> file = open_file(path, "rb");
  const std::string name = to_utf8(path);
  if (is_file(path)) return bytes_of_regular_file(file, name);
  return bytes_of_pipe(reader_of(file, name), name);
}

ByteSource bytes_of_memory(std::span<const std::byte> bytes, const std::string& name) {
  const auto rest = std::make_shared<std::span<const std::byte>>(bytes);
  return {name, [rest](std::span<std::byte> buffer) { return take(buffer, *rest); },
          [rest, bytes](int64_t offset) {
            *rest = bytes.subspan(std::min<size_t>(offset, bytes.size()));
            return true;
          },
          std::ssize(bytes)};
}

ByteSource bytes_of_pipe(ByteReader reader, const std::string& name) {
  const auto pipe = std::make_shared<PeekedPipe>(std::move(reader));
  const ByteReader read = [pipe](std::span<std::byte> buffer) { return pipe->read(buffer); };
  return needs_seeking(pipe->head()) ? copy_to_temporary_file(read, name) : ByteSource{name, read};
}

SharedBytes::SharedBytes(ByteSource source)
    : source_(std::make_shared<ByteSource>(
          source.seek ? std::move(source) : copy_to_temporary_file(source.read, source.name))) {}

ByteSource SharedBytes::reader() const {
  const auto position = std::make_shared<int64_t>(0);
  const auto read = [source = source_, position](std::span<std::byte> buffer) {
    const size_t count = source->seek(*position) ? source->read(buffer) : 0;
    *position += static_cast<int64_t>(count);
    return count;
  };
  const auto seek = [position](int64_t offset) {
    *position = offset;
    return true;
  };
  return {source_->name, read, seek, source_->size};
}

}  // namespace harken
