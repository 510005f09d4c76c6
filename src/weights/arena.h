// Memory for weights that are made in memory, in huge pages where the system has them.
#pragma once

#include <cstddef>
#include <memory>

namespace harken {

// Hands out consecutive parts of a few large blocks. A block lives as long as any of its parts.
class Arena {
 public:
  // Aligned to kBufferAlignment, and not cleared.
  std::shared_ptr<void> take(size_t bytes);

 private:
  std::shared_ptr<std::byte> block_;
  size_t size_ = 0;
  size_t used_ = 0;
};

}  // namespace harken
