// Small seeded models, sounds, and the back ends to run them on.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "../../apps/harken/babble.h"
#include "seed/models.h"
#include "support/testing.h"

namespace harken {

using app::babble;
using Samples = std::vector<float>;

inline constexpr seed::SanmRecipe kSmallSenseVoice = {
    .first_layers = 2, .second_layers = 1, .width = 128, .vocabulary = 300};

// Its window is 2 s.
inline constexpr seed::WhisperRecipe kSmallWhisper = {.width = 128,
                                                      .encoder_layers = 1,
                                                      .decoder_layers = 2,
                                                      .text_tokens = 600,
                                                      .encoder_positions = 100,
                                                      .tokens_per_second = 8};

inline Samples silence(double seconds) { return Samples(std::lround(seconds * 16000)); }

inline Samples joined(std::initializer_list<Samples> parts) {
  Samples all;
  for (const Samples& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

inline Samples scaled(Samples samples, float gain) {
  for (float& sample : samples) sample *= gain;
  return samples;
}

// A 16 kHz mono float WAV file's bytes.
inline std::string wave_bytes(std::span<const float> samples) {
  std::string bytes;
  const auto put = [&](auto... values) {
    (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  };
  const auto size = static_cast<uint32_t>(samples.size_bytes());
  bytes += "RIFF";
  put(size + 36);
  bytes += "WAVEfmt ";
  put(16U, uint16_t{3}, uint16_t{1}, 16000U, 64000U, uint16_t{4}, uint16_t{32});
  bytes += "data";
  put(size);
  return bytes.append(reinterpret_cast<const char*>(samples.data()), size);
}

// Over the values of `expected`; `actual` may have more.
inline double relative_error(std::span<const float> actual, std::span<const float> expected) {
  if (actual.size() < expected.size()) return INFINITY;
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(double{actual[i]} - expected[i], 2);
    size += std::pow(double{expected[i]}, 2);
  }
  return std::sqrt(error / size);
}

}  // namespace harken
