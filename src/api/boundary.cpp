#include "api/boundary.h"

#include <array>
#include <filesystem>
#include <new>

namespace harken {
namespace {

// A fixed buffer, so that running out of memory can be reported too.
thread_local std::array<char, 4096> last_error = {};

harken_status record(harken_status status, std::string_view message) {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = 0;
  return status;
}

harken_status to_status(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
      return HARKEN_INVALID_ARGUMENT;
    case ErrorCode::kUnsupported:
      return HARKEN_UNSUPPORTED;
    case ErrorCode::kFile:
      return HARKEN_FILE_ERROR;
    case ErrorCode::kBadModel:
      return HARKEN_BAD_MODEL;
    case ErrorCode::kBadAudio:
      return HARKEN_BAD_AUDIO;
    case ErrorCode::kNetwork:
      return HARKEN_NETWORK_ERROR;
    case ErrorCode::kHubRefused:
      return HARKEN_HUB_REFUSED;
    case ErrorCode::kDevice:
      return HARKEN_DEVICE_ERROR;
    case ErrorCode::kOutOfMemory:
      return HARKEN_OUT_OF_MEMORY;
    case ErrorCode::kNonFinite:
      return HARKEN_NON_FINITE;
    case ErrorCode::kCancelled:
      return HARKEN_CANCELLED;
  }
  return HARKEN_INTERNAL_ERROR;
}

}  // namespace

harken_status status_of_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(to_status(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return record(HARKEN_OUT_OF_MEMORY,
                  "out of memory. Close other programs, or use a smaller model.");
  } catch (const std::filesystem::filesystem_error& error) {
    return record(HARKEN_FILE_ERROR, error.what());
  } catch (const std::exception& error) {
    return record(HARKEN_INTERNAL_ERROR, error.what());
  } catch (...) {
    return record(HARKEN_INTERNAL_ERROR, "a callback threw an exception");
  }
}

Observer make_observer(harken_log_callback log, harken_progress_callback progress,
                       void* user_data) {
  Observer observer;
  if (log != nullptr) {
    observer.on_log = [log, user_data](LogLevel level, const std::string& message) {
      log(user_data, level == LogLevel::kInfo ? HARKEN_LOG_INFO : HARKEN_LOG_WARNING,
          message.c_str());
    };
  }
  if (progress != nullptr) {
    observer.on_progress = [progress, user_data](const Progress& now) {
      const harken_progress plain = {
          now.activity == Activity::kDownload ? HARKEN_DOWNLOADING : HARKEN_TRANSCRIBING,
          now.subject.c_str(), now.done, now.total};
      return progress(user_data, &plain) == 0;
    };
  }
  return observer;
}

}  // namespace harken

const char* harken_version() { return HARKEN_VERSION; }

const char* harken_last_error() { return harken::last_error.data(); }
