#include "text/unicode.h"

#include <utf8.h>
#include <utf8proc.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace harken {
namespace {

constexpr bool within(char32_t character, char32_t first, char32_t last) {
  return character >= first && character <= last;
}

bool in_categories(char32_t c, utf8proc_category_t first, utf8proc_category_t last) {
  return within(utf8proc_category(static_cast<int32_t>(c)), first, last);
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
  return in_categories(c, UTF8PROC_CATEGORY_PS, UTF8PROC_CATEGORY_PS) ||
         in_categories(c, UTF8PROC_CATEGORY_PI, UTF8PROC_CATEGORY_PI) || c == U'¿' || c == U'¡';
}

// By way of upper case, so that both of Greek's sigmas fold alike.
char32_t fold_case(char32_t c) {
  return utf8proc_tolower(utf8proc_toupper(static_cast<int32_t>(c)));
}

bool is_unspaced(char32_t c) {
  return within(c, 0x2E80, 0x312F) ||  // CJK radicals and punctuation, kana, bopomofo
         within(c, 0x31A0, 0x9FFF) ||  // ideographs; the gap before them is Korean
         within(c, 0xF900, 0xFAFF) || within(c, 0xFF00, 0xFF9F) || within(c, 0x20000, 0x3FFFF);
}

bool is_word_character(char32_t c) {
  return in_categories(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NO) &&
         !within(c, 0xFE00, 0xFE0F);  // an emoji's variation selector
}

bool is_mark(char32_t c) { return in_categories(c, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME); }

bool is_blank(char32_t c) { return in_categories(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_CC); }

std::string compose(const std::string& text) {
  const std::unique_ptr<uint8_t, decltype(&std::free)> composed(
      utf8proc_NFC(reinterpret_cast<const uint8_t*>(text.c_str())), std::free);
  if (!composed) throw std::bad_alloc();
  return reinterpret_cast<const char*>(composed.get());
}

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
