// Random tensors that depend on a seed and their name alone, on every system.
#pragma once

#include <functional>
#include <span>

#include "weights/safetensors.h"

namespace harken::seed {

struct Distribution {
  float deviation = 1;
  float mean = 0;
  // May change each row (of the fastest axis) after it is drawn.
  std::function<void(int64_t index, std::span<float> row)> adjust;
};

PendingTensor seeded_tensor(uint32_t seed, const std::string& name, TensorType type,
                            const Shape& shape, const Distribution& distribution);

// A one-axis F32 tensor.
PendingTensor fixed_tensor(const std::string& name, const std::vector<float>& values);

// Lower-case letters that differ for each index.
std::string nonsense_word(int index);

}  // namespace harken::seed
