// From the decoder's attention to the times of tokens and words.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "text/transcript.h"

namespace harken {

// How well each token's row matches each 20 ms of a window, summed over the alignment heads.
struct Affinity {
  std::vector<float> values;
  int stride = 0;
  int columns = 0;
  int heads = 0;
};

struct TokenPlace {
  int64_t start = 0;  // samples
  int64_t end = 0;
  float fit = 0;  // its best match there, in standard deviations above the other tokens'
};

// Gives the `count` rows from `first` on their stretches of the best path through them and the row
// after. The stretches follow one another, so they include the pauses.
std::vector<TokenPlace> place_tokens(const Affinity& affinity, int first, int count);

// Takes the pauses out of words again.
class PauseTrimmer {
 public:
  explicit PauseTrimmer(std::span<const float> samples);

  // For the words of a segment, which the model says lies from `start` to `end`. No word is made
  // to last beyond `limit`.
  void trim(std::span<Word> words, int64_t start, int64_t end, int64_t limit) const;

 private:
  void fit_to_sound(Word& word, double latest) const;

  std::vector<float> powers_;
  float background_ = 0;
};

}  // namespace harken
