// One decoding of a window: whether it will do, and what is left of it if it loops.
#pragma once

#include <vector>

#include "backends/device_data.h"
#include "models/whisper/alignment.h"
#include "models/whisper/config.h"

namespace harken {

struct Attempt {
  std::vector<int> tokens;
  std::vector<float> log_probabilities;
  std::vector<int> text;           // the tokens that are not times
  std::vector<TokenPlace> places;  // of those, once it has been aligned
  float score = 0;                 // the mean log-probability
  bool cut_off = false;            // it reached the limit of its length
  bool loops = false;              // set by without_loops()

  bool acceptable() const { return !loops && score >= -1; }
  bool better_than(const Attempt& other) const {
    return loops != other.loops ? other.loops : score > other.score;
  }
};

Attempt make_attempt(const Hypothesis& hypothesis, const WhisperConfig& config);

// If it does, only its places can tell whether the speaker did too.
bool repeats_a_phrase(const Attempt& attempt);

// Without the repeats that were not spoken. It keeps its places only if there were none. It
// still `loops` unless the model merely miscounted, since a loop takes the place of other speech.
Attempt without_loops(const Attempt& attempt, const WhisperDescription& model);

}  // namespace harken
