// OpenCC's dictionaries, which cmake/OpenCCDictionaries.cmake builds in.
#pragma once

#include <string_view>

namespace harken {

// Each line is a key, a tab, and its conversions with spaces between, the usual one first.
extern const std::string_view kSTCharacters;
extern const std::string_view kSTPhrases;
extern const std::string_view kTSCharacters;
extern const std::string_view kTSPhrases;
extern const std::string_view kHKVariants;
extern const std::string_view kTWVariants;
extern const std::string_view kTWVariantsRev;
extern const std::string_view kTWVariantsRevPhrases;

}  // namespace harken
