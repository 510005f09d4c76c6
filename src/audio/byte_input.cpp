#include "audio/byte_input.h"

#include <cerrno>
#include <cstdio>
#include <utility>

#include "audio/container_bytes.h"

namespace harken {
namespace {

constexpr size_t kBufferBytes = 65536;  // also holds the largest Ogg page

}  // namespace

ByteInput::ByteInput(ByteSource source)
    : source_(std::move(source)),
      io_(own(avio_alloc_context(static_cast<uint8_t*>(av_malloc(kBufferBytes)), kBufferBytes, 0,
                                 this, read_callback, nullptr, seek_callback))) {
  if (io_->buffer == nullptr) check_ffmpeg(AVERROR(ENOMEM));
  // A pipe still answers for its size, with 0: on an error, demuxers distrust the header's length.
  if (is_pipe()) io_->seekable = 0;
}

void ByteInput::rethrow() const {
  if (failure_) std::rethrow_exception(failure_);
}

int ByteInput::read_callback(void* opaque, uint8_t* buffer, int capacity) noexcept {
  auto& self = *static_cast<ByteInput*>(opaque);
  if (self.failure_) return AVERROR_EXIT;
  try {
    const size_t count =
        self.read({reinterpret_cast<char*>(buffer), static_cast<size_t>(capacity)});
    return count == 0 ? AVERROR_EOF : static_cast<int>(count);
  } catch (...) {
    self.failure_ = std::current_exception();
    return AVERROR_EXIT;
  }
}

int64_t ByteInput::seek_callback(void* opaque, int64_t offset, int whence) noexcept {
  auto& self = *static_cast<ByteInput*>(opaque);
  if (whence == AVSEEK_SIZE) return self.source_.size;
  // avio_seek() makes every offset absolute.
  if (whence != SEEK_SET || offset < 0) return AVERROR(EINVAL);
  if (self.is_pipe()) {
    const int64_t back = self.position_ - offset;
    if (back < 0 || back > std::ssize(self.tail_)) return AVERROR(ESPIPE);
    self.repeated_bytes_ = back;
    return offset;
  }
  if (!self.source_.seek(offset)) return AVERROR(EINVAL);
  self.tail_.clear();
  self.position_ = offset;
  return offset;
}

size_t ByteInput::read(std::span<char> buffer) {
  if (repeated_bytes_ > 0) {
    const size_t count = tail_.copy(buffer.data(), buffer.size(), tail_.size() - repeated_bytes_);
    repeated_bytes_ -= count;
    return count;
  }
  const size_t count = source_.read(std::as_writable_bytes(buffer));
  remember({buffer.data(), count});
  position_ += static_cast<int64_t>(count);
  if (is_in_header_) {
    hide_riff_tags(head_, tail_, count);
    tail_.copy(buffer.data(), count, tail_.size() - count);
  }
  return count;
}

void ByteInput::remember(std::string_view bytes) {
  if (position_ == std::ssize(head_)) head_ += bytes.substr(0, kBufferBytes - head_.size());
  if (tail_.size() > 2 * kBufferBytes) tail_.erase(0, tail_.size() - kBufferBytes);
  tail_ += bytes;
}

}  // namespace harken
