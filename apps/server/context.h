// What all requests share.
#pragma once

#include <functional>
#include <mutex>

#include "harken.hpp"
#include "server/api_error.h"
#include "server/limits.h"
#include "server/metrics.h"

namespace harken::server {

class Context {
 public:
  using Log = std::function<void(const std::string&)>;

  // `defaults` holds for what a request does not say.
  Context(const Model& model, const harken_transcribe_options& defaults, Limits limits,
          Log log_error)
      : model(model), defaults(defaults), limits(limits), log_error_(std::move(log_error)) {}

  // The exception that is being handled. It is logged if it is the server's own fault.
  ApiError explain_failure() {
    ApiError error = ApiError::current();
    if (error.status < 500) return error;
    const std::lock_guard lock(mutex_);
    if (!device_failure_) log_error_(error.message);
    if (!device_failure_ && error.is_device_failure()) device_failure_ = error;
    return error;
  }

  // The library reports a device's failure only when no other is left to it.
  std::optional<ApiError> device_failure() const {
    const std::lock_guard lock(mutex_);
    return device_failure_;
  }

  const Model& model;
  const harken_transcribe_options defaults;
  const Limits limits;
  Metrics metrics;

 private:
  const Log log_error_;
  mutable std::mutex mutex_;
  std::optional<ApiError> device_failure_;
};

}  // namespace harken::server
