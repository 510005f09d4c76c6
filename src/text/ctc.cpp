#include "text/ctc.h"

#include <algorithm>

#include "base/ascii.h"
#include "text/unicode.h"

namespace harken {

CtcText CtcVocabulary::read(std::span<const int> path) const {
  CtcText result;
  for (int row = 0; row < path.size(); ++row) {
    if (row > 0 && path[row] == path[row - 1]) continue;
    const std::string text = spelling(path[row]);
    if (text.empty()) continue;
    result.text += text;
    result.token_rows.push_back(row);
  }
  result.text = clean_text(result.text);
  return result;
}

std::string CtcVocabulary::spelling(int id) const {
  constexpr int kFirstPiece = 3;
  constexpr std::string_view kWordStart = "▁";
  const std::string& piece = pieces_[id];
  if (id < kFirstPiece || !tag_name(piece).empty()) return "";
  return piece.starts_with(kWordStart) ? " " + piece.substr(kWordStart.size()) : piece;
}

std::string CtcVocabulary::tag(int id) const {
  return clean_text(ascii_lowercase(tag_name(pieces_[id])));
}

std::vector<uint8_t> allowed_in(std::span<const std::string> pieces, std::string_view language) {
  const auto foreign = [&](char32_t c) {
    switch (writing_of(c)) {
      case Writing::kHan:
        return language == "en" || language == "ko";
      case Writing::kKana:
        return language != "ja";
      case Writing::kHangul:
        return language != "ko";
      default:
        return false;
    }
  };
  std::vector<uint8_t> allowed;
  for (const std::string& piece : pieces)
    allowed.push_back(std::ranges::none_of(code_points(piece), foreign) ? 1 : 0);
  return allowed;
}

}  // namespace harken
