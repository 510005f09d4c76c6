// Case that does not depend on the locale, for names in protocols and file formats.
#pragma once

#include <string>
#include <string_view>

namespace harken {

inline std::string ascii_lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

}  // namespace harken
