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

float peak_of(std::span<const float> samples) {
  float peak = 0;
  for (const float sample : samples) peak = std::max(peak, std::abs(sample));
  return peak;
}

bool is_faint(float peak) { return peak < 0.03F; }  // -30 dB

Clip audible(Clip clip, float peak) {
  constexpr float kRaisedPeak = 0.25F;
  constexpr float kLowestPeak = 1e-5F;  // a third of a 16-bit step
  if (!is_faint(peak) || peak < kLowestPeak) return clip;
  std::vector<float> louder(clip.samples.begin(), clip.samples.end());
  for (float& sample : louder) sample *= kRaisedPeak / peak;
  return Clip::owning(clip.start, std::move(louder));
}

Clip audible(Clip clip) {
  // Nearly every clip shows within a few scattered samples that it is loud enough.
  constexpr size_t kGap = 2003;
  for (size_t i = 0; i < clip.samples.size(); i += kGap) {
    if (!is_faint(std::abs(clip.samples[i]))) return clip;
  }
  if (!std::ranges::all_of(clip.samples, [](float sample) { return is_faint(std::abs(sample)); })) {
    return clip;
  }
  const float peak = peak_of(clip.samples);
  return audible(std::move(clip), peak);
}

std::vector<float> LoudnessGate::silence(std::span<const float> samples) {
  constexpr float kLowestBackground = 1e-8F;
  constexpr float kRise = 1.005F;  // of the background in each frame: 2 dB a second
  constexpr float kFall = 0.8F;    // of the held power, which bridges the gaps within a word
  constexpr float kMargin = 10;
  std::vector<float> scores = block_powers(samples, kSampleRate / 100);
  for (float& score : scores) {
    held_ = std::max(score, held_ * kFall);
    background_ =
        std::clamp(std::min(background_ * kRise, held_), kLowestBackground, kHighestBackground);
    score = held_ > kMargin * background_ ? 0 : 1;
  }
  return scores;
}

}  // namespace harken
