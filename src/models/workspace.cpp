#include "models/workspace.h"

#include <algorithm>
#include <bit>

#include "base/aligned.h"
#include "base/numeric.h"

namespace harken {

int Workspace::bucket(int size, int unit) const {
  if (!ops_.traits().asynchronous) return size;
  constexpr unsigned kBucketsPerDoubling = 32;
  const auto step = std::bit_floor(static_cast<unsigned>(size)) / kBucketsPerDoubling;
  return round_up(size, std::max(unit, static_cast<int>(step)));
}

void Workspace::replay(std::array<int, 6> sizes, const std::function<void()>& work) {
  if (tap_) {
    work();  // a tap downloads, which a recording cannot
  } else {
    ops_.replay({this, sizes}, work);
  }
}

Matrix Workspace::matrix(int rows, int columns, Type type) {
  return {take(static_cast<size_t>(rows) * columns * size_of(type)), rows, columns, columns, type};
}

void* Workspace::take(size_t bytes) {
  // An integer, because the first pass of plan() may reach past the memory that there is. It is
  // never null, because layouts add to their pointers.
  const uintptr_t base = memory_ ? reinterpret_cast<uintptr_t>(memory_.get()) : kBufferAlignment;
  const uintptr_t address = base + used_;
  used_ += round_up(bytes, kBufferAlignment);
  peak_ = std::max(peak_, used_);
  return reinterpret_cast<void*>(address);
}

void Workspace::grow() {
  // Growing voids every recording, so leave room for somewhat longer input.
  constexpr size_t kMostSpare = 16 << 20;
  const size_t wanted = peak_ + std::min(peak_, kMostSpare);
  memory_.reset();
  capacity_ = 0;
  memory_ = ops_.allocate(wanted);
  capacity_ = wanted;
}

}  // namespace harken
