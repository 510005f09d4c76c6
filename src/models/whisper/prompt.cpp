#include "models/whisper/prompt.h"

#include <algorithm>
#include <climits>

#include "text/unicode.h"

namespace harken {
namespace {

enum class Kind { kLetter, kDigit, kOther };

Kind kind_of(char32_t c) {
  if ((c >= U'0' && c <= U'9') || (c >= U'０' && c <= U'９')) return Kind::kDigit;
  return is_word_character(c) && !is_mark(c) ? Kind::kLetter : Kind::kOther;
}

// The length of the first piece, which no token reaches beyond. Spaces come singly.
size_t piece_length(std::u32string_view text) {
  for (const std::u32string_view ending : {U"'s", U"'t", U"'re", U"'ve", U"'m", U"'ll", U"'d"}) {
    if (text.starts_with(ending)) return ending.size();
  }
  const size_t first = text.size() > 1 && text[0] == ' ' ? 1 : 0;
  size_t end = first + 1;
  while (end < text.size() && text[end] != ' ' && kind_of(text[end]) == kind_of(text[first])) ++end;
  return end;
}

bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

}  // namespace

std::vector<int> Prompter::encode(std::string_view text) {
  if (ids_.empty()) {
    for (int id = 0; id < model_.config.end_token; ++id) ids_.emplace(model_.vocabulary[id], id);
  }
  std::vector<int> tokens;
  const std::u32string characters = code_points(text);
  for (std::u32string_view rest = characters; !rest.empty();) {
    const size_t length = piece_length(rest);
    encode_piece(tokens, encode_utf8(rest.substr(0, length)));
    rest.remove_prefix(length);
  }
  return tokens;
}

// Byte-pair encoding. The ids rise in the order of the merges, so no list of those is needed.
void Prompter::encode_piece(std::vector<int>& tokens, std::string_view piece) const {
  struct Part {
    size_t start;
    int joined;  // the id of this part and the next together
  };
  std::vector<Part> parts;
  const auto id_of = [&](size_t first, size_t count) {
    if (first + count >= parts.size()) return INT_MAX;
    const size_t start = parts[first].start;
    const auto found = ids_.find(piece.substr(start, parts[first + count].start - start));
    return found == ids_.end() ? INT_MAX : found->second;
  };
  for (size_t i = 0; i <= piece.size(); ++i) parts.push_back({i});
  for (size_t i = 0; i < parts.size(); ++i) parts[i].joined = id_of(i, 2);
  while (true) {
    const auto best = std::ranges::min_element(parts, {}, &Part::joined);
    if (best->joined == INT_MAX) break;
    const auto at = static_cast<size_t>(best - parts.begin());
    parts.erase(best + 1);
    parts[at].joined = id_of(at, 2);
    if (at > 0) parts[at - 1].joined = id_of(at - 1, 2);
  }
  for (size_t i = 0; i + 1 < parts.size(); ++i) {
    if (const int id = id_of(i, 1); id != INT_MAX) tokens.push_back(id);
  }
}

std::vector<int> Prompter::instructions(const Request& request, std::string_view language,
                                        bool with_times) const {
  const WhisperConfig& config = model_.config;
  std::vector<int> tokens = {config.start_token()};
  if (!config.languages.empty()) {
    const auto index = std::ranges::find(config.languages, language) - config.languages.begin();
    tokens.push_back(config.start_token() + 1 + static_cast<int>(index));
    tokens.push_back(request.translate ? config.translate_token : config.transcribe_token());
  }
  if (!with_times) tokens.push_back(config.no_times_token());
  return tokens;
}

std::vector<int> Prompter::context(const Request& request, std::string_view language) {
  // More than can fit, so that a huge prompt takes no longer than a long one.
  constexpr size_t kMostBytes = 8192;
  std::string_view prompt = request.prompt;
  if (prompt.size() > kMostBytes) prompt.remove_prefix(prompt.size() - kMostBytes);
  std::string text(writes_chinese(request, language) ? kChineseExample : "");
  append_sentence(text, clean_text(prompt));
  if (text.empty()) return {};
  if (text == last_text_) return last_context_;

  std::vector<int> tokens = encode(" " + text);
  // The model was trained with up to half of its positions as context. Four are instructions.
  const int positions = model_.config.decoder.positions;
  const auto room =
      std::min<ptrdiff_t>(std::min(positions / 2 - 1, positions - 6), std::ssize(tokens));
  tokens.erase(tokens.begin(), std::find_if_not(tokens.end() - room, tokens.end(), [&](int id) {
                 return continues_character(model_.vocabulary[id].front());
               }));
  tokens.insert(tokens.begin(), model_.config.context_token());
  last_text_ = std::move(text);
  return last_context_ = std::move(tokens);
}

}  // namespace harken
