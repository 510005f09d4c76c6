#include "pipeline/sample_stream.h"

#include <algorithm>
#include <chrono>

namespace harken {
namespace {

// Each block repeats the end of the last, so that a chunk for the VAD lies within one.
constexpr int64_t kOverlap = kSampleRate;
constexpr double kLongestBlock = 64 * kSampleRate;

}  // namespace

Clip Clip::owning(int64_t start, std::vector<float> samples) {
  const auto owner = std::make_shared<const std::vector<float>>(std::move(samples));
  return {start, *owner, owner};
}

SampleStream SampleStream::live() {
  SampleStream stream(std::span<const float>{});
  stream.is_live_ = stream.awaits_samples_ = true;
  return stream;
}

void SampleStream::append(std::vector<float> samples) {
  if (!samples.empty()) blocks_.push_back(Clip::owning(end(), std::move(samples)));
}

double SampleStream::expected_seconds() const {
  return source_ ? source_->expected_seconds() : seconds(end());
}

void SampleStream::set_helpers(int threads) {
  if (source_ != nullptr) source_->set_helpers(threads);
}

void SampleStream::read_until(int64_t position) {
  while (source_ != nullptr && end() < position) {
    // A short input does not pay for the size that was asked for.
    const double expected = source_->expected_seconds() * kSampleRate;
    const double likely_left = expected + kSampleRate - static_cast<double>(end());
    const double most =
        expected > 0 && likely_left >= 1 ? std::min(likely_left, kLongestBlock) : kLongestBlock;
    const int64_t wanted = std::min(position - end(), static_cast<int64_t>(most));
    const std::span<const float> repeated =
        blocks_.back().samples.last(std::min(kOverlap, blocks_.back().size()));
    const auto memory = std::make_shared_for_overwrite<float[]>(repeated.size() + wanted);
    float* fresh = std::ranges::copy(repeated, memory.get()).out;
    const auto start = std::chrono::steady_clock::now();
    const size_t count = source_->read({fresh, static_cast<size_t>(wanted)});
    is_slow_ = std::chrono::steady_clock::now() - start > std::chrono::seconds(1);
    blocks_.push_back({end() - std::ssize(repeated), {memory.get(), fresh + count}, memory});
    if (count < wanted) source_ = nullptr;
  }
}

void SampleStream::forget_before(int64_t position) {
  while (blocks_.size() > 1 && blocks_[1].start <= position) blocks_.pop_front();
}

Clip SampleStream::clip(int64_t begin, int64_t end) const {
  for (const Clip& block : blocks_) {
    // A scrap is copied, so that it does not keep a whole block in memory.
    const bool may_share = !block.owner || 2 * (end - begin) >= block.size();
    if (may_share && block.start <= begin && end <= block.start + block.size()) {
      return {begin, block.samples.subspan(begin - block.start, end - begin), block.owner};
    }
  }
  std::vector<float> joined;
  joined.reserve(end - begin);
  for (const Clip& block : blocks_) {
    const int64_t first = begin + std::ssize(joined) - block.start;
    const int64_t last = std::min(end - block.start, block.size());
    if (first < last)
      joined.insert(joined.end(), &block.samples[first], block.samples.data() + last);
  }
  return Clip::owning(begin, std::move(joined));
}

}  // namespace harken
