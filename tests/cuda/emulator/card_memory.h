// An emulated card's memory, which is the host's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace harken::emulator {

class Memory {
 public:
  size_t used_bytes() const { return used_bytes_; }
  // Filled with NaN. Null if it would pass `limit`.
  void* allocate(size_t bytes, size_t limit);
  void release(void* block);

  // A kernel's arguments as hexadecimal words, with each address as @ALLOCATION+OFFSET, so that two
  // runs give the same text.
  std::string spell(std::span<const std::byte> arguments) const;

 private:
  struct Block {
    size_t bytes;
    int serial;
  };
  std::map<uintptr_t, Block> blocks_;
  size_t used_bytes_ = 0;
  int serial_ = 0;
};

}  // namespace harken::emulator
