// What a harken_model is.
#pragma once

#include <list>
#include <mutex>

#include "harken.h"
#include "pipeline/transcribe.h"

namespace harken {

// What a harken_model_info points into.
struct ModelDescription {
  std::string device, kernels, reason;
  harken_model_info info;
};

}  // namespace harken

struct harken_model {
  harken_model(const harken::EngineOptions& options, const harken::Observer& observer)
      : log(observer.on_log), engine(options, observer) {}

  decltype(harken::Observer::on_log) log;
  harken::Engine engine;
  std::mutex mutex;
  std::list<harken::ModelDescription> descriptions;  // one for each device that it has been on
};

namespace harken {

// Throws if the model cannot honour the options.
Order order_for(const harken_model& model, const harken_transcribe_options& given);

// Uses the audio up.
Input take_input(harken_audio& audio);
// Logs what the audio has had to say since the last call.
void pass_on_messages(harken_audio& audio, const Observer& observer);

}  // namespace harken
