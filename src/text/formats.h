// Writing a transcript out.
#pragma once

#include <string>
#include <string_view>

#include "text/transcript.h"

namespace harken {

// `format` is "txt" or "json". The result ends with a newline, unless it is empty.
std::string format_transcript(const Transcript& transcript, std::string_view format);

}  // namespace harken
