// Text from the best path of a CTC head over SentencePiece pieces.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace harken {

struct CtcText {
  std::string text;
  std::vector<int> token_rows;  // where each token begins
};

class CtcVocabulary {
 public:
  // Piece 0 is the blank, and 1 and 2 open and close a sentence.
  explicit CtcVocabulary(std::span<const std::string_view> pieces)
      : pieces_(pieces.begin(), pieces.end()) {}

  int size() const { return static_cast<int>(pieces_.size()); }
  std::span<const std::string> pieces() const { return pieces_; }

  // `path` has the best id of each row. Tags are left out.
  CtcText read(std::span<const int> path) const;

  // What a piece adds to the text, with a space for "▁". Tags and the first three add nothing.
  std::string spelling(int id) const;

  // The name of a piece like <|HAPPY|>, in lower case; empty for any other piece.
  std::string tag(int id) const;

 private:
  std::vector<std::string> pieces_;
};

// A byte for each piece: zero if it is in a script that `language` (zh, yue, ja, ko or en) does not
// use. All may use Latin.
std::vector<uint8_t> allowed_in(std::span<const std::string> pieces, std::string_view language);

}  // namespace harken
