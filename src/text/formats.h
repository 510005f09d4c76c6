// Writing a transcript out.
#pragma once

#include <string>
#include <string_view>

#include "text/cues.h"
#include "text/transcript.h"

namespace harken {

// Throws kInvalidArgument unless `format` is txt, json, srt, vtt or tsv.
void check_format(std::string_view format);

// The result ends with a newline, unless it is empty.
std::string format_transcript(const Transcript& transcript, std::string_view format,
                              const CueOptions& cue_options = {});

}  // namespace harken
