// Taking header values apart.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace harken::server {

inline std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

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
