// Making sense of the tokens that Whisper wrote for a window.
#pragma once

#include <span>
#include <vector>

#include "models/runner.h"
#include "models/whisper/attempt.h"

namespace harken {

struct Reading {
  std::vector<Passage> passages;  // times count from the window's start
  int64_t consumed = 0;           // samples; the rest must be heard again
};

struct ReadingOptions {
  bool words = false;    // the attempt must then have its places
  bool chinese = false;  // see to its punctuation
};

Reading read_window(const Attempt& attempt, std::span<const float> samples,
                    const WhisperDescription& model, ReadingOptions options = {});

}  // namespace harken
