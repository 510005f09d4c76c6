// The little that transcripts need to know about characters.
#pragma once

#include <string>
#include <string_view>

namespace harken {

bool is_utf8(std::string_view bytes);

// Invalid bytes become U+FFFD.
std::u32string code_points(std::string_view text);
std::string encode_utf8(std::u32string_view text);
// Normal form C of valid UTF-8 that has no zero byte.
std::string compose(const std::string& text);

// Valid UTF-8 on one line: each run of blanks becomes one space, and the ends are trimmed.
std::string clean_text(std::string_view bytes);
// One step of that, which may leave a space at the end.
void append_cleanly(std::u32string& text, char32_t c);

// How many bytes at the end begin a character without finishing it.
size_t unfinished_character(std::string_view bytes);

// By blocks of code points, since utf8proc does not know scripts.
enum class Writing {
  kHan,
  kKana,
  kHangul,
  kSoutheastAsian,  // Thai, Lao, Burmese and Khmer, which have no spaces between words
  kOther,           // punctuation too
};
Writing writing_of(char32_t c);

// Chinese and Japanese, with their punctuation.
bool is_unspaced(char32_t c);
// A letter, a digit or a mark on one.
bool is_word_character(char32_t c);
bool is_mark(char32_t c);
// Any kind of space, or a control character.
bool is_blank(char32_t c);
// A bracket or a quotation mark that belongs to what follows it.
bool is_opening(char32_t c);
char32_t fold_case(char32_t c);

// False for text that is only punctuation, spaces and music notes.
bool has_words(std::string_view text);

// Puts a space between the two, unless they meet in a script that is written without spaces.
void append_sentence(std::string& text, std::string_view sentence);

// "en" for "<|en|>", and empty for what is no tag.
std::string_view tag_name(std::string_view token);

}  // namespace harken
