#include "seed/seeded_tensor.h"

#include <algorithm>
#include <cmath>

#include "base/numeric.h"

namespace harken::seed {
namespace {

uint32_t mix(uint32_t x) {
  x = (x ^ (x >> 16)) * 0x85EBCA6BU;
  x = (x ^ (x >> 13)) * 0xC2B2AE35U;
  return x ^ (x >> 16);
}

// The sum of four bytes is near enough to normal, and is the same with any maths library.
float near_normal(uint32_t bits) {
  const uint32_t sum = (bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24);
  return static_cast<float>(static_cast<int>(sum) - 510) * (1 / 147.8F);
}

template <class Convert>
void write_halves(AtomicFile& file, std::span<const float> row, Convert convert) {
  std::vector<uint16_t> halves(row.size());
  std::ranges::transform(row, halves.begin(), convert);
  file.write(std::as_bytes(std::span(halves)));
}

void write_q8(AtomicFile& file, std::span<const float> row) {
  std::vector<Q8Block> blocks(row.size() / Q8Block::kSize);
  for (Q8Block& block : blocks) {
    float peak = 1e-20F;
    for (const float value : row.first(Q8Block::kSize)) peak = std::max(peak, std::abs(value));
    block.scale = float_to_f16(peak / 127);
    for (int i = 0; i < Q8Block::kSize; ++i) {
      block.values[i] = static_cast<int8_t>(row[i] * (127 / peak) + std::copysign(0.5F, row[i]));
    }
    row = row.subspan(Q8Block::kSize);
  }
  file.write(std::as_bytes(std::span(blocks)));
}

void write_row(AtomicFile& file, TensorType type, std::span<const float> row) {
  if (type == TensorType::kQ8_0) return write_q8(file, row);
  if (type == TensorType::kF16) return write_halves(file, row, float_to_f16);
  if (type == TensorType::kBF16) return write_halves(file, row, float_to_bf16);
  file.write(std::as_bytes(row));
}

}  // namespace

PendingTensor seeded_tensor(uint32_t seed, const std::string& name, TensorType type,
                            const Shape& shape, const Distribution& distribution) {
  uint32_t key = mix(seed);
  for (const unsigned char letter : name) key = mix(key + letter);
  const auto write = [=](AtomicFile& file) {
    std::vector<float> row(shape.back());
    for (int64_t index = 0; index < element_count(shape) / shape.back(); ++index) {
      const uint32_t row_key = mix(key + static_cast<uint32_t>(index));
      for (uint32_t i = 0; i < row.size(); ++i) {
        row[i] = distribution.deviation * near_normal(mix(row_key ^ (i * 0x9E3779B1U)));
      }
      for (float& value : row) value += distribution.mean;
      if (distribution.adjust) distribution.adjust(index, row);
      write_row(file, type, row);
    }
  };
  return {name, type, shape, write};
}

PendingTensor fixed_tensor(const std::string& name, const std::vector<float>& values) {
  return {name, TensorType::kF32, {std::ssize(values)}, [values](AtomicFile& file) {
            write_row(file, TensorType::kF32, values);
          }};
}

std::string nonsense_word(int index) {
  std::string word;
  for (++index; index > 0; index = (index - 1) / 26)
    word += static_cast<char>('a' + (index - 1) % 26);
  return word;
}

}  // namespace harken::seed
