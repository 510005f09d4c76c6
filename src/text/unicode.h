// The little that transcripts need to know about characters.
#pragma once

#include <string>
#include <string_view>

namespace harken {

// Invalid bytes become U+FFFD.
std::u32string code_points(std::string_view text);
std::string encode_utf8(std::u32string_view text);

// Valid UTF-8 on one line: control characters become spaces, and the ends are trimmed.
std::string clean_text(std::string_view bytes);

// How many bytes at the end begin a character without finishing it.
size_t unfinished_character(std::string_view bytes);

// False for text that is only punctuation, spaces and music notes.
bool has_words(std::string_view text);

// Puts a space between the two, unless they meet in a script that is written without spaces.
void append_sentence(std::string& text, std::string_view sentence);

// "en" for "<|en|>", and empty for what is no tag.
std::string_view tag_name(std::string_view token);

}  // namespace harken
