// Either half of the pipeline by itself. Both block, and call `observer` on this thread.
#pragma once

#include <functional>
#include <span>

#include "pipeline/transcribe.h"

namespace harken {

struct SpeechSearch {
  bool as_port = false;  // by PortEndpointer's rules, rather than as a transcription would
  int64_t longest = 0;   // samples
  std::function<void(int64_t start, int64_t end)> on_speech;
};

// The VAD alone. The input has one side.
void find_speech(Engine& engine, Input input, const SpeechSearch& search, const Observer& observer);

// The named model alone, on whole rows of FunASR's features. The request says so, and must have
// passed check_request().
Transcript transcribe_features(Engine& engine, std::span<const float> features, const Order& order,
                               const Observer& observer);

}  // namespace harken
