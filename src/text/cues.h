// Cutting a transcript into subtitles.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "text/transcript.h"

namespace harken {

struct CueOptions {
  double most_seconds = 7;
  int most_lines = 2;
  int line_length = 42;
  int cjk_line_length = 18;  // a line of mixed text has room for its share of each
};

// Throws kInvalidArgument.
void check_cue_options(const CueOptions& options);

struct Cue {
  int64_t start_ms = 0;
  int64_t end_ms = 0;
  std::vector<std::string> lines;  // none is empty; the first begins with its channel's label
};

// In order, and never overlapping. Only a single word that is longer than a line exceeds a limit.
std::vector<Cue> make_cues(const Transcript& transcript, const CueOptions& options);

// "[1] " for channel 1, and nothing for channel 0.
std::string channel_label(int channel);

int64_t to_milliseconds(double seconds);

}  // namespace harken
