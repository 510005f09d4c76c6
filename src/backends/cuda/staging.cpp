#include "backends/cuda/staging.h"

#include <algorithm>
#include <cstring>

#include "base/host.h"
#include "base/numeric.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace harken::cuda {
namespace {

constexpr int kMostCopiers = 16;

// Stores that bypass the cache need not first fetch the old bytes. With eight cores they took an
// upload of 246 MB to an H100 from 13.3 ms to 7.7.
void copy_past_cache(std::byte* to, const std::byte* from, size_t bytes) {
  size_t done = 0;
#ifdef __SSE2__
  for (; done + sizeof(__m128i) <= bytes; done += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

void copy_plainly(std::byte* to, const std::byte* from, size_t bytes) {
  std::memcpy(to, from, bytes);
}

}  // namespace

Staging::Staging(Device& device)
    : device_(device), copiers_(std::clamp(usable_cores() - 2, 1, kMostCopiers)) {
  void* ring = nullptr;
  device.call("pin host memory", &Driver::cuMemAllocHost, &ring, kSegments * kSegmentBytes);
  ring_ = device.own(ring, &Driver::cuMemFreeHost);
  for (Handle<Event>& finished : finished_) {
    Event event = nullptr;
    device.call("create an event", &Driver::cuEventCreate, &event, kEventWithoutTiming);
    finished = device.own(event, &Driver::cuEventDestroy);
  }
}

void Staging::end_segment() {
  if (used_ == 0) return;
  device_.call("mark a copy", &Driver::cuEventRecord, finished_[segment_].get(), device_.stream());
  segment_ = (segment_ + 1) % kSegments;
  used_ = 0;
}

std::span<std::byte> Staging::reserve(size_t bytes) {
  if (used_ == kSegmentBytes) end_segment();
  if (used_ == 0)
    device_.call("finish its work", &Driver::cuEventSynchronize, finished_[segment_].get());
  std::byte* first = static_cast<std::byte*>(ring_.get()) + segment_ * kSegmentBytes + used_;
  bytes = std::min(bytes, kSegmentBytes - used_);
  used_ += round_up<size_t>(bytes, 256);
  return {first, bytes};
}

void Staging::copy(std::byte* to, const std::byte* from, size_t bytes, Copy copy_share) {
  constexpr size_t kShare = 16 << 10;
  if (bytes <= 8 * kShare) return copy_share(to, from, bytes);  // sooner than threads would wake
  copiers_.run(static_cast<int>(ceil_div(bytes, kShare)), [&](int share, int /*thread*/) {
    const size_t offset = share * kShare;
    copy_share(to + offset, from + offset, std::min(kShare, bytes - offset));
  });
}

void Staging::upload(void* to, std::span<const std::byte> from) {
  for (size_t done = 0; done < from.size();) {
    const std::span<std::byte> piece = reserve(from.size() - done);
    copy(piece.data(), from.data() + done, piece.size(), copy_past_cache);
    device_.call("copy to the card", &Driver::cuMemcpyHtoDAsync, address_of(to) + done,
                 static_cast<const void*>(piece.data()), piece.size(), device_.stream());
    done += piece.size();
  }
}

void Staging::download(std::span<std::byte> to, const void* from) {
  if (to.empty()) device_.wait();
  for (size_t done = 0; done < to.size();) {
    const std::span<std::byte> piece = reserve(to.size() - done);
    device_.call("copy from the card", &Driver::cuMemcpyDtoHAsync, static_cast<void*>(piece.data()),
                 address_of(from) + done, piece.size(), device_.stream());
    device_.wait();
    copy(to.data() + done, piece.data(), piece.size(), copy_plainly);
    done += piece.size();
  }
}

}  // namespace harken::cuda
