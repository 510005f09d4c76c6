// A panel holds 16 rows side by side: line k has word k of each, where a word is 32 bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace harken {

// Writes `rows` rows of `words` words, a multiple of 4, into the lines from `panel` on.
inline void write_to_panel(void* panel, const void* from, size_t stride_words, int rows,
                           int words) {
  using Quad = uint32_t __attribute__((vector_size(16)));
  const auto target = [=](size_t r, size_t k) {
    return static_cast<uint32_t*>(panel) + k * 16 + r;
  };
  const auto source = [=](size_t r, size_t k) {
    return static_cast<const uint32_t*>(from) + r * stride_words + k;
  };
  const auto low = [](Quad a, Quad b) { return Quad{a[0], b[0], a[1], b[1]}; };
  const auto high = [](Quad a, Quad b) { return Quad{a[2], b[2], a[3], b[3]}; };
  const int whole = rows / 4 * 4;
  for (int k = 0; k < words; k += 4) {
    for (int r = 0; r < whole; r += 4) {
      Quad in[4];
      for (int i = 0; i < 4; ++i) std::memcpy(&in[i], source(r + i, k), sizeof(Quad));
      const auto [a, b, c, d] = in;
      const Quad out[] = {low(low(a, c), low(b, d)), high(low(a, c), low(b, d)),
                          low(high(a, c), high(b, d)), high(high(a, c), high(b, d))};
      for (int i = 0; i < 4; ++i) std::memcpy(target(r, k + i), &out[i], sizeof(Quad));
    }
  }
  for (int r = whole; r < rows; ++r) {
    for (int k = 0; k < words; ++k) std::memcpy(target(r, k), source(r, k), sizeof(uint32_t));
  }
}

}  // namespace harken
