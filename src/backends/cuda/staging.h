// Copies between ordinary memory and the card, through a ring of pinned memory.
#pragma once

#include <array>
#include <span>

#include "backends/cuda/device.h"
#include "base/thread_pool.h"

namespace harken::cuda {

class Staging {
 public:
  explicit Staging(Device& device);
  ~Staging() { device_.drain(); }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  // Waits for the card only if the whole ring is still in use.
  void upload(void* to, std::span<const std::byte> from);
  void download(std::span<std::byte> to, const void* from);
  // Before the device changes lanes, since a segment of the ring serves one stream at a time.
  void end_segment();

 private:
  static constexpr size_t kSegmentBytes = 4 << 20;
  static constexpr size_t kSegments = 4;

  // At most `bytes` of the ring, which the card has finished with.
  std::span<std::byte> reserve(size_t bytes);
  using Copy = void (*)(std::byte* to, const std::byte* from, size_t bytes);
  void copy(std::byte* to, const std::byte* from, size_t bytes, Copy copy_share);

  Device& device_;
  Handle<void*> ring_;
  std::array<Handle<Event>, kSegments> finished_;
  size_t segment_ = 0;
  size_t used_ = 0;
  ThreadPool copiers_;  // one core copies at a fifth of the bus's rate
};

}  // namespace harken::cuda
