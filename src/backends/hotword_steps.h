// Hotwords as an automaton over one vocabulary's tokens. The host and the GPU kernels both compile
// this file, so it needs nothing of the standard library.
//
// A hypothesis holds a state, 0 at first, and adds each step's bonus to its score. A match earns
// its bonus as it grows, and the step that breaks it takes all of that back.
#pragma once

#include <cstdint>

#include "backends/device_data.h"

namespace harken {

struct HotwordStep {
  int32_t state;
  float bonus;
};

// What a token does when no match is under way.
struct HotwordToken {
  HotwordStep within_word;
  HotwordStep between_words;
  int32_t apart;  // 1 if it ends the word before it; so does a token with no text
};

// A token that carries on a match.
struct HotwordEdge {
  int32_t token;
  HotwordStep step;
};

struct HotwordState {
  int32_t first_edge;  // its edges are in order of token
  int32_t edge_end;
  int32_t between_words;
  float if_joined;  // for a token with no edge that runs on from the last: minus the credit held
  float if_apart;   // for one that is apart, and for the end of the text
};

struct HotwordSteps {
  const HotwordState* states;
  const HotwordEdge* edges;
  const HotwordToken* tokens;  // [vocabulary]
};

// For a token that is not among the state's edges.
HARKEN_PORTABLE HotwordStep step_without_edge(const HotwordState& state,
                                              const HotwordToken& token) {
  HotwordStep step = state.between_words != 0 ? token.between_words : token.within_word;
  step.bonus += token.apart != 0 ? state.if_apart : state.if_joined;
  return step;
}

HARKEN_PORTABLE HotwordStep hotword_step(const HotwordSteps& steps, int32_t state, int32_t token) {
  const HotwordState& from = steps.states[state];
  for (int32_t low = from.first_edge, high = from.edge_end; low < high;) {
    const int32_t middle = low + (high - low) / 2;
    if (steps.edges[middle].token == token) return steps.edges[middle].step;
    if (steps.edges[middle].token < token) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return step_without_edge(from, steps.tokens[token]);
}

}  // namespace harken
