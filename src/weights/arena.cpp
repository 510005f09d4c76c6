#include "weights/arena.h"

#include <algorithm>
#include <new>

#include "base/aligned.h"
#include "base/numeric.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace harken {
namespace {

constexpr size_t kHugePage = 2 << 20;
constexpr size_t kSmallestBlock = 32 * kHugePage;  // pages that are never touched cost nothing

std::shared_ptr<std::byte> allocate_block(size_t bytes) {
  constexpr std::align_val_t kAlignment{kHugePage};
  void* block = ::operator new(bytes, kAlignment);
#ifdef __linux__
  madvise(block, bytes, MADV_HUGEPAGE);  // only a hint
#endif
  return {static_cast<std::byte*>(block),
          [](void* memory) { ::operator delete(memory, kAlignment); }};
}

}  // namespace

std::shared_ptr<void> Arena::take(size_t bytes) {
  bytes = round_up(bytes, kBufferAlignment);
  if (bytes > size_ - used_) {
    const size_t size = std::max(round_up(bytes, kHugePage), kSmallestBlock);
    block_ = allocate_block(size);
    size_ = size;
    used_ = 0;
  }
  used_ += bytes;
  return {block_, block_.get() + used_ - bytes};
}

}  // namespace harken
