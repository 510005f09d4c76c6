// What a harken_model is.
#pragma once

#include <list>
#include <mutex>

#include "harken.h"
#include "pipeline/engine.h"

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

  // For one call: its own progress callback, and the model's log.
  harken::Observer observer(harken_progress_callback progress, void* user_data) const;

  decltype(harken::Observer::on_log) log;
  harken::Engine engine;
  std::mutex mutex;
  std::list<harken::ModelDescription> descriptions;  // one for each device that it has been on
};
