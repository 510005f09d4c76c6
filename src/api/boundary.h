// What every function of the C API does at the border: check arguments, and catch exceptions.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>

#include "base/observer.h"
#include "harken.h"

namespace harken {

// Records the exception that is being handled for harken_last_error().
harken_status status_of_current_exception() noexcept;

template <class Body>
harken_status guarded(Body body) noexcept {
  try {
    body();
    return HARKEN_OK;
  } catch (...) {
    return status_of_current_exception();
  }
}

template <class Pointer>
Pointer required(Pointer pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorCode::kInvalidArgument, '`', name, "` is NULL");
  return pointer;
}

// For functions that hand out what `make` returns as a unique_ptr.
template <class T, class Make>
harken_status create(T** out, Make make) noexcept {
  return guarded([&] {
    *required(out, "the output") = nullptr;
    *out = make().release();
  });
}

// The caller's options, with zero for the fields that their version of the header lacked.
template <class Options>
Options complete(const Options* given) {
  Options options = {};
  if (given == nullptr) return options;
  if (given->struct_size < sizeof given->struct_size) {
    fail(ErrorCode::kInvalidArgument,
         "the options' struct_size is not set. Set it to their sizeof.");
  }
  std::memcpy(&options, given, std::min<size_t>(given->struct_size, sizeof options));
  return options;
}

inline int within(int64_t value, int least, int most, const char* name) {
  if (value < least || value > most) {
    fail(ErrorCode::kInvalidArgument, "the option `", name, "` is ", value, ", but must be from ",
         least, " to ", most);
  }
  return static_cast<int>(value);
}

inline std::string text_or(const char* text, const char* otherwise) {
  return text != nullptr && *text != 0 ? text : otherwise;
}

Observer make_observer(harken_log_callback log, harken_progress_callback progress, void* user_data);

}  // namespace harken
