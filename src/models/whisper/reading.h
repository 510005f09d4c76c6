// Making sense of the tokens that Whisper wrote for a window.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/runner.h"
#include "models/whisper/config.h"

namespace harken {

struct Attempt {
  std::vector<int> tokens;
  float score = 0;  // the mean log-probability
  bool repetitive = false;

  bool acceptable() const { return !repetitive && score >= -1; }
  bool better_than(const Attempt& other) const {
    return repetitive != other.repetitive ? other.repetitive : score > other.score;
  }
};

Attempt assess(const Hypothesis& hypothesis, const WhisperDescription& model);

// The signs by which a window is told from silence, noise and music.
struct Evidence {
  float no_speech = 0;
  float language = 1;  // the best one's probability
};

// Before any text is written.
Verdict judge(const Evidence& evidence);
// With the greedy attempt.
Verdict judge(const Evidence& evidence, const Attempt& greedy);

struct Reading {
  std::vector<Passage> passages;  // times count from the window's start
  int64_t consumed = 0;           // samples; the rest must be heard again
};

Reading read_window(std::span<const int> tokens, std::span<const float> samples,
                    const WhisperDescription& model);

}  // namespace harken
