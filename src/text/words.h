// Words from a model's tokens.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "text/transcript.h"

namespace harken {

struct TimedToken {
  std::string bytes;  // a leading space starts a word; may be part of a character
  int64_t start = 0;  // samples
  int64_t end = 0;
  float probability = 0;
};

// Each Chinese or Japanese character is a word, and numbers stay whole. Punctuation joins its
// word, but has no say in its times or its probability, which is the mean of its tokens'. Words
// that share a token share its time.
std::vector<Word> group_words(std::span<const TimedToken> tokens);

// For the result of group_words(), this is clean_text() of the tokens' bytes.
std::string join_words(std::span<const Word> words);

}  // namespace harken
