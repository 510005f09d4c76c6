#include "text/unicode.h"

#include <utf8.h>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace harken {
namespace {

constexpr bool within(char32_t character, char32_t first, char32_t last) {
  return character >= first && character <= last;
}

}  // namespace

Writing writing_of(char32_t c) {
  if (within(c, 0x3005, 0x3007) || within(c, 0x3400, 0x9FFF) || within(c, 0xF900, 0xFAFF) ||
      within(c, 0x20000, 0x3FFFF))
    return Writing::kHan;
  if (c == U'・') return Writing::kOther;
  if (within(c, 0x3040, 0x30FF) || within(c, 0x31F0, 0x31FF) || within(c, 0xFF66, 0xFF9F))
    return Writing::kKana;
  if (within(c, 0x1100, 0x11FF) || within(c, 0x3130, 0x318F) || within(c, 0xAC00, 0xD7FF))
    return Writing::kHangul;
  if (within(c, 0x0E00, 0x0EFF) || within(c, 0x1000, 0x109F) || within(c, 0x1780, 0x17FF))
    return Writing::kSoutheastAsian;
  return Writing::kOther;
}

bool is_opening(char32_t c) {
  return std::u32string_view(U"([{‘“«¿¡（「『《〈【").find(c) != std::u32string_view::npos;
}

char32_t fold_case(char32_t c) { return within(c, 'A', 'Z') ? c - 'A' + 'a' : c; }

bool is_unspaced(char32_t c) {
  return within(c, 0x2E80, 0x312F) ||  // CJK radicals and punctuation, kana, bopomofo
         within(c, 0x31A0, 0x9FFF) ||  // ideographs; the gap before them is Korean
         within(c, 0xF900, 0xFAFF) || within(c, 0xFF00, 0xFF9F) || within(c, 0x20000, 0x3FFFF);
}

bool is_word_character(char32_t c) {
  if (c < 0xC0) return within(c, '0', '9') || within(c, 'A', 'Z') || within(c, 'a', 'z');
  return !(within(c, 0x2000, 0x2BFF) ||  // punctuation, symbols and notes
           within(c, 0x3000, 0x3004) || within(c, 0x3008, 0x3020) || c == 0x30FB ||
           within(c, 0xFF01, 0xFF0F) || within(c, 0xFF1A, 0xFF20) || c == 0xFFFD ||
           within(c, 0x1F000, 0x1FAFF));
}

bool is_mark(char32_t c) {
  return within(c, 0x300, 0x36F) || c == 0xE31 || within(c, 0xE34, 0xE3A) ||
         within(c, 0xE47, 0xE4E);
}

bool is_blank(char32_t c) { return c <= ' ' || c == 0x7F; }

bool is_utf8(std::string_view bytes) { return utf8::is_valid(bytes); }

std::u32string code_points(std::string_view text) {
  // The library throws on a sequence that the end cuts short, and a space rules that out.
  std::u32string points = utf8::utf8to32(utf8::replace_invalid(std::string(text) + " "));
  points.pop_back();
  return points;
}

std::string encode_utf8(std::u32string_view text) { return utf8::utf32to8(text); }

std::string clean_text(std::string_view bytes) {
  std::u32string text;
  for (const char32_t c : code_points(bytes)) append_cleanly(text, c);
  if (text.ends_with(' ')) text.pop_back();
  return encode_utf8(text);
}

void append_cleanly(std::u32string& text, char32_t c) {
  if (!is_blank(c)) {
    text += c;
  } else if (!text.empty() && !text.ends_with(' ')) {
    text += ' ';
  }
}

size_t unfinished_character(std::string_view bytes) {
  for (size_t back = 1; back <= std::min<size_t>(bytes.size(), 3); ++back) {
    const size_t ones = std::countl_one(static_cast<uint8_t>(bytes[bytes.size() - back]));
    if (ones != 1) return ones > back && ones <= 4 ? back : 0;
  }
  return 0;
}

bool has_words(std::string_view text) {
  return std::ranges::any_of(code_points(text), is_word_character);
}

void append_sentence(std::string& text, std::string_view sentence) {
  if (!text.empty() && !sentence.empty()) {
    auto end = text.cend();
    const bool unspaced = is_unspaced(utf8::prior(end, text.cbegin())) ||
                          is_unspaced(utf8::peek_next(sentence.begin(), sentence.end()));
    if (!unspaced) text += ' ';
  }
  text += sentence;
}

std::string_view tag_name(std::string_view token) {
  const bool is_tag = token.size() > 4 && token.starts_with("<|") && token.ends_with("|>");
  return is_tag ? token.substr(2, token.size() - 4) : std::string_view();
}

}  // namespace harken
