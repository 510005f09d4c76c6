#include "card_memory.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <sstream>

namespace harken::emulator {
namespace {

constexpr std::align_val_t kAlignment{256};

}  // namespace

void* Memory::allocate(size_t bytes, size_t limit) {
  if (bytes > limit - used_bytes_) return nullptr;
  void* block = std::memset(operator new(bytes, kAlignment), 0xFF, bytes);
  blocks_[reinterpret_cast<uintptr_t>(block)] = {bytes, ++serial_};
  used_bytes_ += bytes;
  return block;
}

void Memory::release(void* block) {
  used_bytes_ -= blocks_.extract(reinterpret_cast<uintptr_t>(block)).mapped().bytes;
  operator delete(block, kAlignment);
}

std::string Memory::spell(std::span<const std::byte> arguments) const {
  std::ostringstream text;
  text << std::hex;
  for (size_t at = 0; at < arguments.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &arguments[at], std::min(sizeof word, arguments.size() - at));
    auto block = blocks_.upper_bound(word);
    if (block != blocks_.begin() && word - (--block)->first <= block->second.bytes) {
      text << " @" << block->second.serial << '+' << word - block->first;
    } else {
      text << ' ' << word;
    }
  }
  return text.str();
}

}  // namespace harken::emulator
