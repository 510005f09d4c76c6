#include "text/words.h"

#include <algorithm>
#include <cmath>

#include "audio/audio_source.h"
#include "text/unicode.h"

namespace harken {
namespace {

struct TokenRange {
  size_t first;
  size_t last;
};

// The tokens' text, cleaned as clean_text() would.
struct Spelling {
  std::u32string text;
  std::vector<TokenRange> tokens;  // of each character
};

Spelling spell(std::span<const TimedToken> tokens) {
  Spelling spelling;
  std::string held;
  size_t first = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (held.empty()) first = i;
    held += tokens[i].bytes;
    const size_t whole = held.size() - (i + 1 < tokens.size() ? unfinished_character(held) : 0);
    for (const char32_t c : code_points(std::string_view(held).substr(0, whole))) {
      append_cleanly(spelling.text, c);
      spelling.tokens.resize(spelling.text.size(), {first, i});
      first = i;
    }
    held.erase(0, whole);
  }
  if (spelling.text.ends_with(' ')) spelling.text.pop_back();
  return spelling;
}

constexpr size_t kJoined = std::u32string::npos;

// Where a new word begins between the word characters at `left` and `right`, if one does.
size_t find_split(const Spelling& spelling, size_t left, size_t right) {
  const std::u32string_view text = spelling.text;
  size_t after_space = kJoined;
  for (size_t i = left + 1; i < right; ++i) {
    if (text[i] != ' ') continue;
    after_space = i + 1;
    if (is_opening(text[after_space])) break;
  }
  if (after_space != kJoined) return after_space;

  const auto separates = [](char32_t c) { return is_unspaced(c) || c == U'—' || c == U'…'; };
  // Whisper's tokens are the only hint of where a Thai word ends.
  const bool new_syllable = writing_of(text[right]) == Writing::kSoutheastAsian &&
                            !is_mark(text[right]) &&
                            spelling.tokens[right].first != spelling.tokens[right - 1].last;
  if (!new_syllable && std::ranges::none_of(text.substr(left, right - left + 1), separates)) {
    return kJoined;
  }
  for (size_t i = left + 1; i < right; ++i) {
    const bool opens_quote = text[i] == '"' && std::ranges::count(text.substr(0, i), U'"') % 2 == 0;
    if (opens_quote || is_opening(text[i]) || text[i] == '$') return i;
  }
  return is_mark(text[right]) ? kJoined : right;
}

struct Extent {
  size_t start;       // in characters
  TokenRange spoken;  // without the punctuation around it
};

std::vector<Extent> find_words(const Spelling& spelling) {
  std::vector<Extent> words;
  size_t previous = 0;
  for (size_t i = 0; i < spelling.text.size(); ++i) {
    if (!is_word_character(spelling.text[i])) continue;
    const size_t start = words.empty() ? 0 : find_split(spelling, previous, i);
    if (start != kJoined) words.push_back({start, spelling.tokens[i]});
    words.back().spoken.last = spelling.tokens[i].last;
    previous = i;
  }
  if (words.empty() && !spelling.text.empty()) {
    words.push_back({0, {spelling.tokens.front().first, spelling.tokens.back().last}});
  }
  return words;
}

}  // namespace

std::vector<Word> group_words(std::span<const TimedToken> tokens) {
  const Spelling spelling = spell(tokens);
  const std::vector<Extent> extents = find_words(spelling);
  std::vector<int> sharers(tokens.size());
  for (const Extent& extent : extents) {
    for (size_t t = extent.spoken.first; t <= extent.spoken.last; ++t) ++sharers[t];
  }

  std::vector<int> served(tokens.size());
  const auto seconds_reached = [&](size_t t) {
    const double part = static_cast<double>(served[t]) / sharers[t];
    return std::lerp(tokens[t].start, tokens[t].end, part) / kSampleRate;
  };
  std::vector<Word> words;
  for (size_t i = 0; i < extents.size(); ++i) {
    const auto [start, spoken] = extents[i];
    size_t end = i + 1 < extents.size() ? extents[i + 1].start : spelling.text.size();
    if (spelling.text[end - 1] == ' ') --end;
    Word word = {.text = encode_utf8(spelling.text.substr(start, end - start)),
                 .space_before = start > 0 && spelling.text[start - 1] == ' ',
                 .start_seconds = seconds_reached(spoken.first)};
    for (size_t t = spoken.first; t <= spoken.last; ++t) {
      ++served[t];
      word.probability += tokens[t].probability;
    }
    word.probability /= static_cast<float>(spoken.last - spoken.first + 1);
    word.end_seconds = seconds_reached(spoken.last);
    words.push_back(std::move(word));
  }
  return words;
}

std::string join_words(std::span<const Word> words) {
  std::string text;
  for (const Word& word : words) {
    if (word.space_before && !text.empty()) text += ' ';
    text += word.text;
  }
  return text;
}

}  // namespace harken
