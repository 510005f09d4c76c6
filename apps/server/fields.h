// Taking header values apart.
#pragma once

#include <string_view>
#include <vector>

#include "base/ascii.h"

namespace harken::server {

// The parts are trimmed. A separator within double quotes does not count.
inline std::vector<std::string_view> split_list(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  bool in_quotes = false;
  size_t first = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (in_quotes && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      in_quotes = !in_quotes;
    } else if (text[i] == separator && !in_quotes) {
      parts.push_back(trimmed(text.substr(first, i - first)));
      first = i + 1;
    }
  }
  parts.push_back(trimmed(text.substr(first)));
  return parts;
}

}  // namespace harken::server
