#include "server/deltas.h"

#include <algorithm>

namespace harken::server {
namespace {

// By the first byte: U+3000 to U+9FFF, and full-width punctuation.
bool is_unspaced(std::string_view word) {
  const auto lead = static_cast<unsigned char>(word[word.size() > 1 && word[0] == ' ' ? 1 : 0]);
  return (lead >= 0xE3 && lead <= 0xE9) || lead == 0xEF;
}

// Each with the space before it. A Chinese or Japanese character is a word.
std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool continues_character = (text[i] & 0xC0) == 0x80;
    const bool begins = words.empty() || text[i] == ' ' ||
                        (!continues_character && words.back() != " " &&
                         (is_unspaced(text.substr(i)) || is_unspaced(words.back())));
    if (begins) words.emplace_back();
    words.back() += text[i];
  }
  return words;
}

}  // namespace

std::string Deltas::after_partial(std::string_view text) {
  constexpr size_t kHeldBack = 2;  // the latest may be cut short, or get other punctuation
  std::vector<std::string> words = split_words(text);
  size_t end = sent_;
  while (end + kHeldBack < words.size() && end < previous_.size() && words[end] == previous_[end]) {
    ++end;
  }
  std::string delta = send_until(words, end);
  previous_ = std::move(words);
  return delta;
}

std::string Deltas::after_final(std::string_view text) {
  const std::vector<std::string> words = split_words(text);
  std::string delta = send_until(words, words.size());
  if (!words.empty()) wants_space_ = !is_unspaced(words.back());
  previous_.clear();
  sent_ = 0;
  return delta;
}

std::string Deltas::separator_before(std::string_view text) const {
  return wants_space_ && !text.empty() && !is_unspaced(text) ? " " : "";
}

std::string Deltas::send_until(const std::vector<std::string>& words, size_t end) {
  std::string delta = sent_ == 0 && end > 0 ? separator_before(words[0]) : "";
  for (; sent_ < end; ++sent_) delta += words[sent_];
  return delta;
}

}  // namespace harken::server
