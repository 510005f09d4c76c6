// The bytes of a file, a buffer or a pipe.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/files.h"

namespace harken {

// Fills some of the buffer and returns the count of bytes; 0 is the end. It may throw.
using ByteReader = std::function<size_t(std::span<std::byte>)>;

struct ByteSource {
  std::string name;  // for messages
  ByteReader read;
  std::function<bool(int64_t offset)> seek;  // empty for a pipe
  int64_t size = 0;                          // 0 for a pipe
};

ByteSource bytes_of_file(const Path& path);
// The bytes must outlive the source.
ByteSource bytes_of_memory(std::span<const std::byte> bytes, const std::string& name);
// A format that cannot be read in order is first copied to a temporary file.
ByteSource bytes_of_pipe(ByteReader reader, const std::string& name);

// Lets several readers on one thread go through a source, each at its own pace. A pipe is first
// copied to a temporary file.
class SharedBytes {
 public:
  explicit SharedBytes(ByteSource source);
  ByteSource reader() const;

 private:
  std::shared_ptr<ByteSource> source_;
};

}  // namespace harken
