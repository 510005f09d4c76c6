// Compiling hotwords for a vocabulary.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backends/hotword_steps.h"

namespace harken {

struct Hotword {
  std::string text;
  float weight = 1;
};

// What a match of weight 1 adds to a log probability. It goes by the text, so that every way of
// cutting a word into tokens earns the same.
struct HotwordBonus {
  float letter;
  float syllable;  // a Chinese, Japanese or Korean character
  float most;      // for one hotword, however long
};

// A model's tokens, indexed for matching. That takes some milliseconds, so make it at first use.
class HotwordVocabulary {
 public:
  // `pieces` has each token's bytes, in which a space is a space; special tokens have none.
  HotwordVocabulary(std::span<const std::string> pieces, HotwordBonus bonus);

  // No other vocabulary of this process has the same.
  uint64_t serial() const { return serial_; }

 private:
  friend class HotwordCompiler;
  struct Entry {
    std::string symbols;  // without the boundary that an `apart` token begins with
    bool apart;
  };

  uint64_t serial_;
  HotwordBonus bonus_;
  std::vector<Entry> entries_;
  std::vector<int32_t> joined_;  // the ids of tokens with text, in order of their symbols
  std::vector<int32_t> apart_;
};

// Each vector may be copied to a device as it is.
struct HotwordTable {
  std::vector<HotwordState> states;
  std::vector<HotwordEdge> edges;
  std::vector<HotwordToken> tokens;
  float most_bonus = 0;  // that a finished match brings

  HotwordSteps steps() const { return {states.data(), edges.data(), tokens.data()}; }
};

HotwordTable compile_hotwords(std::span<const Hotword> hotwords,
                              const HotwordVocabulary& vocabulary);

}  // namespace harken
