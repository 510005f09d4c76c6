// A ByteSource as FFmpeg reads it.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <string_view>

#include "audio/byte_source.h"
#include "audio/ffmpeg.h"

namespace harken {

// Throws kBadAudio.
template <class... Parts>
[[noreturn]] void fail_to_read(const std::string& name, const Parts&... cause) {
  fail(ErrorCode::kBadAudio, "cannot read \"", name, "\": ", cause...);
}

class ByteInput {
 public:
  explicit ByteInput(ByteSource source);
  ByteInput(const ByteInput&) = delete;
  ByteInput& operator=(const ByteInput&) = delete;

  AVIOContext* io() const { return io_.get(); }
  const std::string& name() const { return source_.name; }
  bool is_pipe() const { return !source_.seek; }
  // Of a pipe, what has come so far.
  int64_t size() const { return is_pipe() ? position_ : source_.size; }

  // The first and the latest bytes that FFmpeg has read: 64 KiB of each, where there are so many.
  std::string_view head() const { return head_; }
  std::string_view tail() const { return tail_; }

  // Until this is called, tags that FFmpeg cannot be trusted with are hidden from it.
  void end_header() { is_in_header_ = false; }

  // An exception must not cross FFmpeg's C frames, so one from the source waits for this call.
  void rethrow() const;

 private:
  static int read_callback(void* opaque, uint8_t* buffer, int capacity) noexcept;
  static int64_t seek_callback(void* opaque, int64_t offset, int whence) noexcept;
  size_t read(std::span<char> buffer);
  void remember(std::string_view bytes);

  ByteSource source_;
  FfmpegPtr<AVIOContext> io_;
  int64_t position_ = 0;
  std::string head_;
  std::string tail_;
  size_t repeated_bytes_ = 0;  // of the tail, by which a pipe has stepped back
  bool is_in_header_ = true;
  std::exception_ptr failure_;
};

}  // namespace harken
