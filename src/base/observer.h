// How long work talks to its caller, since the library never prints.
#pragma once

#include <functional>
#include <string>

#include "base/error.h"

namespace harken {

enum class LogLevel { kInfo, kWarning };

enum class Activity { kDownload, kTranscribe };

struct Progress {
  Activity activity;
  std::string subject;  // the file that is downloaded or transcribed
  double done;          // bytes of a download, seconds of audio
  double total;         // 0 if unknown
};

struct Observer {
  std::function<void(LogLevel, const std::string&)> on_log;
  std::function<bool(const Progress&)> on_progress;  // false cancels

  template <class... Parts>
  void log(LogLevel level, const Parts&... parts) const {
    if (on_log) on_log(level, concat(parts...));
  }

  // Throws kCancelled if the caller wants to stop.
  void report(const Progress& progress) const {
    if (on_progress && !on_progress(progress)) fail(ErrorCode::kCancelled, "cancelled");
  }
};

}  // namespace harken
