// Running inputs to their end.
#pragma once

#include <exception>
#include <string>
#include <vector>

#include "pipeline/engine.h"
#include "text/transcript.h"

namespace harken {

struct Input {
  std::string name;
  SampleStream stream;
};

struct Outcome {
  Transcript transcript;
  std::exception_ptr error;
};

// Blocks, and calls `observer` on this thread. Inputs are batched with each other, and with those
// of other threads. One that fails leaves the others alone; only cancelling is thrown.
// The request must have passed check_request().
std::vector<Outcome> transcribe(Engine& engine, std::vector<Input> inputs, const Request& request,
                                const Observer& observer);

}  // namespace harken
