// Host memory with the alignment that Ops promises.
#pragma once

#include <cstddef>
#include <new>

namespace harken {

inline constexpr size_t kBufferAlignment = 256;

inline void* allocate_aligned(size_t bytes) {
  return ::operator new(bytes, std::align_val_t(kBufferAlignment));
}

inline void free_aligned(void* memory) {
  ::operator delete(memory, std::align_val_t(kBufferAlignment));
}

}  // namespace harken
