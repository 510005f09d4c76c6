// Running inputs to their end.
#pragma once

#include <exception>
#include <string>
#include <vector>

#include "pipeline/engine.h"
#include "text/script.h"

namespace harken {

struct Input {
  std::string name;
  std::vector<SampleStream> sides;  // one, unless its channels are split
  bool is_split = false;
};

// What is wanted of every input.
struct Order {
  Request request;
  Script script = Script::kSimplified;
  // Gets each segment once it is final, with what it adds to the transcript's text.
  std::function<void(size_t input, const Segment&, const char* added_text)> on_segment;
};

// Writes the next segment in the order's script, and tells its callback.
void add_segment(Transcript& transcript, Segment segment, const Order& order, size_t input);

struct Outcome {
  Transcript transcript;
  std::exception_ptr error;
};

// Blocks, and calls `observer` on this thread. Inputs are batched with each other, and with those
// of other threads. One that fails leaves the others alone; only cancelling is thrown.
// The request must have passed check_request().
std::vector<Outcome> transcribe(Engine& engine, std::vector<Input> inputs, const Order& order,
                                const Observer& observer);

}  // namespace harken
