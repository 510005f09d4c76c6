// Whisper: an encoder over windows of 30 s, and a decoder that writes their text token by token.
#pragma once

#include <memory>

#include "models/runner.h"
#include "models/whisper/weights.h"

namespace harken {

std::unique_ptr<Recognizer> load_whisper(Ops& ops, const WhisperSource& source, Precision precision,
                                         bool timestamps);

}  // namespace harken
