// Telling speech from silence, noise and music, over which Whisper invents text.
//
// No one sign is enough. The no-speech probability is as low for some music as for speech, as high
// for a single word as for noise, and always zero in large-v3-turbo.
#pragma once

#include <optional>

#include "models/runner.h"
#include "models/whisper/attempt.h"

namespace harken {

struct Evidence {
  float no_speech = 0;
  float language = 0;  // the best one's probability; 0 in an English-only model
  double loud_seconds = 0;
};

// Nothing if it takes the text to tell.
std::optional<Verdict> judge_unheard(const Evidence& evidence);

Verdict judge(const Evidence& evidence, const Attempt& attempt);

}  // namespace harken
