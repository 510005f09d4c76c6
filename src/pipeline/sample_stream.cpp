#include "pipeline/sample_stream.h"

#include <algorithm>

namespace harken {

Clip Clip::owning(int64_t start, std::vector<float> samples) {
  const auto owner = std::make_shared<const std::vector<float>>(std::move(samples));
  return {start, *owner, owner};
}

double SampleStream::expected_seconds() const {
  return ended() ? static_cast<double>(end()) / kSampleRate : source_->expected_seconds();
}

void SampleStream::read_until(int64_t position) {
  if (ended() || position <= end()) return;
  buffer_.erase(buffer_.begin(), buffer_.end() - std::ssize(held_));
  // In blocks, so that a short input never pays for the size that was asked for.
  constexpr int64_t kBlock = 8 * kSampleRate;
  while (!ended() && end() < position) {
    const size_t filled = buffer_.size();
    const size_t wanted = std::min(kBlock, position - end());
    buffer_.resize(filled + wanted);
    const size_t count = source_->read(std::span(buffer_).subspan(filled));
    buffer_.resize(filled + count);
    held_ = buffer_;
    if (count < wanted) source_ = nullptr;
  }
}

void SampleStream::forget_before(int64_t position) {
  if (position <= first_) return;
  held_ = held_.subspan(position - first_);
  first_ = position;
}

Clip SampleStream::clip(int64_t begin, int64_t end) const {
  const std::span<const float> samples = view(begin, end);
  if (buffer_.empty()) return {begin, samples};
  return Clip::owning(begin, {samples.begin(), samples.end()});
}

}  // namespace harken
