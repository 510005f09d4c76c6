// What the pipeline can tell from loudness alone.
#pragma once

#include <cstddef>
#include <span>

#include "pipeline/sample_stream.h"

namespace harken {

// The middle of the quietest fifth of a second, or of all the samples if they are shorter.
size_t quietest_point(std::span<const float> samples);

float peak_of(std::span<const float> samples);
// Whether sound with this peak is so faint that the models would miss its speech.
bool is_faint(float peak);
// The clip as it should be heard, if it is part of a sound with this peak.
Clip audible(Clip clip, float peak);

// The clip itself, unless it is so faint that the models would miss its speech: then a louder copy.
Clip audible(Clip clip);

// Stands in for a missing VAD in live audio: it takes what rises above the background for speech.
class LoudnessGate {
 public:
  // As the VAD's scores, for each whole 10 ms. The samples follow those of the last call.
  std::vector<float> silence(std::span<const float> samples);

 private:
  static constexpr float kHighestBackground = 1e-4F;  // so that what is loud always counts

  float background_ = kHighestBackground;
  float held_ = 0;
};

}  // namespace harken
