// Sound with the pitch, formants and rhythm of speech, but no words: input for seeded models on a
// machine that has no recordings.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <vector>

namespace harken::app {

// At 16 kHz. Each seed gives another sound.
inline std::vector<float> babble(double seconds, uint32_t seed) {
  constexpr double kRate = 16000;
  constexpr double kPi = std::numbers::pi;
  std::mt19937 random(seed);
  // The standard's distributions differ between libraries.
  const auto between = [&](double low, double high) {
    return low + (high - low) * static_cast<double>(random()) * 0x1p-32;
  };
  struct Resonator {
    double feedback, damping, last = 0, before_last = 0;
  };
  const auto resonator = [&](double low_hertz, double high_hertz) {
    constexpr double kRadius = 0.975;
    return Resonator{2 * kRadius * std::cos(2 * kPi * between(low_hertz, high_hertz) / kRate),
                     kRadius * kRadius};
  };

  const auto size = static_cast<size_t>(std::lround(seconds * kRate));
  std::vector<float> samples;
  while (samples.size() < size) {
    std::vector<double> syllable(static_cast<size_t>(between(0.08, 0.25) * kRate));
    std::array formants = {resonator(250, 850), resonator(900, 2400), resonator(2500, 3800)};
    const auto period = static_cast<size_t>(kRate / between(90, 240));
    const bool voiced = between(0, 1) < 0.75;
    double peak = 0;
    for (size_t i = 0; i < syllable.size(); ++i) {
      double value = (voiced && i % period == 0 ? 1 : 0) + between(-0.01, 0.01);
      for (Resonator& formant : formants) {
        value += formant.feedback * formant.last - formant.damping * formant.before_last;
        formant.before_last = formant.last;
        formant.last = value;
      }
      syllable[i] = value * std::sin(kPi * static_cast<double>(i) / syllable.size());
      peak = std::max(peak, std::abs(syllable[i]));
    }
    const double gain = between(0.1, 0.5) / peak;
    for (const double value : syllable) {
      samples.push_back(static_cast<float>(gain * value + between(-1e-3, 1e-3)));
    }
  }
  samples.resize(size);
  return samples;
}

}  // namespace harken::app
