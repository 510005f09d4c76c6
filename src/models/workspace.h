// A runner's scratch memory on the device, and its way of running work there.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backends/ops.h"
#include "models/familiar_sizes.h"
#include "models/runner.h"

namespace harken {

class Workspace {
 public:
  Workspace(Ops& ops, Tap tap) : ops_(ops), tap_(std::move(tap)) {}

  // Rounds a size up so that a back end that records its work sees few different ones.
  int bucket(int size, int unit) const;
  // The same for a batch's three sizes together, after each has had its bucket.
  BatchSizes familiar(BatchSizes wanted) {
    return ops_.traits().asynchronous ? familiar_.fit(wanted) : wanted;
  }

  // Returns what `lay_out` makes from matrix() and array(), growing the memory first if need be.
  // Equal sizes give equal addresses, and every earlier layout is void.
  template <class LayOut>
  auto plan(LayOut lay_out) {
    used_ = 0;
    peak_ = 0;
    auto layout = lay_out();
    if (peak_ <= capacity_) return layout;
    grow();
    used_ = 0;
    return lay_out();
  }

  Matrix matrix(int rows, int columns) { return matrix(rows, columns, Type::kF32); }
  Matrix operand(int rows, int columns) {
    return matrix(rows, columns, ops_.traits().operand_type);
  }
  template <class T>
  T* array(size_t count) {
    return static_cast<T*>(take(count * sizeof(T)));
  }

  // What is laid out after rewind(mark) overlays what was laid out since the mark.
  size_t mark() const { return used_; }
  void rewind(size_t mark) { used_ = mark; }

  template <class T>
  void upload(T* to, std::span<const T> from) {
    if (!from.empty()) ops_.upload(to, std::as_bytes(from));
  }
  template <class T>
  void upload(T* to, const std::vector<T>& from) {
    upload(to, std::span<const T>(from));
  }
  // Several vectors end to end, since each upload costs a GPU some microseconds.
  template <class... Parts>
  void upload_joined(void* to, const Parts&... parts) {
    std::vector<std::byte> all;
    for (const std::span<const std::byte> part : {std::as_bytes(std::span(parts))...}) {
      all.insert(all.end(), part.begin(), part.end());
    }
    ops_.upload(to, all);
  }
  template <class T>
  std::vector<T> download(const T* from, size_t count) {
    std::vector<T> values(count);
    ops_.download(std::as_writable_bytes(std::span(values)), from);
    return values;
  }

  // `sizes` must tell apart all the layouts and work that this workspace is used for.
  void replay(std::array<int, 6> sizes, const std::function<void()>& work);

  bool tapped() const { return static_cast<bool>(tap_); }
  void tap(std::string_view stage, Matrix matrix) const {
    if (tap_) tap_(stage, matrix);
  }

 private:
  Matrix matrix(int rows, int columns, Type type);
  void* take(size_t bytes);
  void grow();

  Ops& ops_;
  Tap tap_;
  FamiliarSizes familiar_;
  Buffer memory_;
  size_t capacity_ = 0;
  size_t used_ = 0;
  size_t peak_ = 0;
};

// Lays sequences end to end.
struct Packing {
  std::vector<Span> spans;
  int total = 0;
  int longest = 0;

  Span add(int length) {
    spans.push_back({total, length});
    total += length;
    longest = std::max(longest, length);
    return spans.back();
  }

  // Pads with empty sequences to `count`, and appends them all to `all`.
  void append_to(std::vector<Span>& all, int count) const {
    all.insert(all.end(), spans.begin(), spans.end());
    all.insert(all.end(), count - spans.size(), Span{total, 0});
  }
};

}  // namespace harken
