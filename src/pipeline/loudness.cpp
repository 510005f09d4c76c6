#include "pipeline/loudness.h"

#include <algorithm>
#include <cmath>
#include "audio/power.h"

namespace harken {

size_t quietest_point(std::span<const float> samples) {
  constexpr size_t kBlock = kSampleRate / 100;
  constexpr size_t kBlocksInPause = 20;
  std::vector<double> running_energy = {0};
  for (const float power : block_powers(samples, kBlock)) {
    running_energy.push_back(running_energy.back() + power);
  }
  // A pause's energy, and again that of its middle: in unbroken speech only the middle is quiet.
  size_t best = samples.size() / 2;
  double least = INFINITY;
  for (size_t first = 0; first + kBlocksInPause < running_energy.size(); ++first) {
    const double* energy = &running_energy[first];
    constexpr size_t kMiddle = kBlocksInPause / 2;
    const double cost =
        energy[kBlocksInPause] - energy[0] + 16 * (energy[kMiddle + 2] - energy[kMiddle - 2]);
    if (cost <= least) {
      least = cost;
      best = (first + kMiddle) * kBlock;
    }
  }
  return best;
}

Clip audible(Clip clip) {
  constexpr float kFaintPeak = 0.03F;  // -30 dB
  constexpr float kRaisedPeak = 0.25F;
  constexpr float kLowestPeak = 1e-5F;  // a third of a 16-bit step
  float peak = 0;
  for (const float sample : clip.samples) {
    if (!(std::abs(sample) < kFaintPeak)) return clip;
    peak = std::max(peak, std::abs(sample));
  }
  if (peak < kLowestPeak) return clip;
  std::vector<float> louder(clip.samples.begin(), clip.samples.end());
  for (float& sample : louder) sample *= kRaisedPeak / peak;
  return Clip::owning(clip.start, std::move(louder));
}

}  // namespace harken
