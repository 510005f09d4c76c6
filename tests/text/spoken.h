// Words and segments at a steady pace.
#pragma once

#include <cmath>
#include <sstream>

#include "text/words.h"

namespace harken {

// `tokens` has bars between them. Each takes `seconds`, and an empty one is a pause.
inline std::vector<Word> spoken_words(const std::string& tokens, double start = 0,
                                      double seconds = 0.25) {
  std::vector<TimedToken> timed;
  std::istringstream stream(tokens);
  for (std::string bytes; std::getline(stream, bytes, '|'); start += seconds) {
    timed.push_back(
        {bytes, std::llround(start * 16000), std::llround((start + seconds) * 16000), 1});
  }
  return group_words(timed);
}

inline Segment spoken(const std::string& tokens, double start = 0, double seconds = 0.25,
                      int channel = 0) {
  const std::vector<Word> words = spoken_words(tokens, start, seconds);
  return {.start_seconds = start,
          .end_seconds = words.back().end_seconds,
          .text = join_words(words),
          .words = words,
          .channel = channel};
}

inline std::vector<std::string> texts_of(const std::vector<Word>& words) {
  std::vector<std::string> texts;
  texts.reserve(words.size());
  for (const Word& word : words) texts.push_back(word.text);
  return texts;
}

}  // namespace harken
