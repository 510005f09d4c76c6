// Simplified and Traditional Chinese, through OpenCC. Its dictionaries are built in, and each is
// read when it is first needed.
#pragma once

#include <string>

#include "text/transcript.h"

namespace harken {

enum class Script { kSimplified, kTraditional };

// Converts the text and the words alike, and leaves Japanese and Korean alone. Traditional
// characters take Hong Kong's forms in Cantonese, and otherwise Taiwan's. No word is exchanged for
// a regional one.
void convert_script(Segment& segment, Script script);

// `text` is valid UTF-8.
std::string to_simplified(const std::string& text);

}  // namespace harken
