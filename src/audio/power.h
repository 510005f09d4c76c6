// How loud a sound is from moment to moment.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "audio/audio_source.h"

namespace harken {

// The mean square of each whole block of `size` samples.
inline std::vector<float> block_powers(std::span<const float> samples, size_t size) {
  std::vector<float> powers;
  powers.reserve(samples.size() / size);
  for (; samples.size() >= size; samples = samples.subspan(size)) {
    const float sum =
        std::transform_reduce(samples.begin(), samples.begin() + size, samples.begin(), 0.0F);
    powers.push_back(sum / static_cast<float>(size));
  }
  return powers;
}

// For how long the sound is within 20 dB of its loudest moment.
inline double loud_seconds(std::span<const float> samples) {
  const std::vector<float> powers = block_powers(samples, kSampleRate / 10);
  const float least = powers.empty() ? 0 : std::ranges::max(powers) / 100;
  return static_cast<double>(std::ranges::count_if(powers, [&](float p) { return p >= least; })) /
         10;
}

}  // namespace harken
