// From a call's handles and options to what the pipeline takes.
#pragma once

#include "api/audio_api.h"
#include "api/model_api.h"
#include "pipeline/transcribe.h"

namespace harken {

// Throws if the model cannot honour the options.
Order order_for(const harken_model& model, const harken_transcribe_options& given);

// Uses the audio up.
Input take_input(harken_audio& audio);
// Logs what the audio has had to say since the last call.
void pass_on_messages(harken_audio& audio, const Observer& observer);

}  // namespace harken
