// For the fuzzers of the server, which call its protocols with no network.
#pragma once

#include "fuzz/fuzzer.h"
#include "seed/models.h"
#include "server/context.h"

namespace harken::fuzz {

// The server logs only the failures that are its own fault, so each is a finding.
inline server::Context& served() {
  static const Model model = [] {
    const Path path = scratch("served.gguf");
    seed::write_sensevoice(path,
                           {.first_layers = 1, .second_layers = 0, .width = 128, .vocabulary = 20});
    return Model(to_utf8(path), {.backend = HARKEN_BACKEND_CPU, .threads = 1, .vad = "none"});
  }();
  static server::Context context(model, {}, {},
                                 [](const std::string& failure) { require(false, failure); });
  return context;
}

}  // namespace harken::fuzz
