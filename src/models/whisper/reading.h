// Making sense of the tokens that Whisper wrote for a window.
#pragma once

#include <span>
#include <vector>

#include "models/runner.h"
#include "models/whisper/config.h"

namespace harken {

struct Attempt {
  std::vector<int> tokens;
  int text_tokens = 0;
  float score = 0;  // the mean log-probability
  bool repetitive = false;

  bool acceptable() const { return !repetitive && score >= -1; }
  bool better_than(const Attempt& other) const {
    return repetitive != other.repetitive ? other.repetitive : score > other.score;
  }
};

Attempt assess(const Hypothesis& hypothesis, const WhisperDescription& model);

struct Reading {
  std::vector<Passage> passages;  // times count from the window's start
  int64_t consumed = 0;           // samples; the rest must be heard again
};

Reading read_window(std::span<const int> tokens, std::span<const float> samples,
                    const WhisperDescription& model);

}  // namespace harken
