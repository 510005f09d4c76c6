// What /metrics tells, in Prometheus's text format. Threads may share it.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "harken.h"

namespace harken::server {

class Metrics {
 public:
  std::atomic<int64_t> requests_in_flight = 0;
  std::atomic<int64_t> upload_bytes = 0;
  std::atomic<int64_t> live_sessions = 0;
  std::atomic<int64_t> live_backlog_bytes = 0;
  std::atomic<int64_t> file_audio_ms = 0;
  std::atomic<int64_t> live_audio_us = 0;
  std::atomic<int64_t> partials = 0;
  std::atomic<int64_t> finals = 0;

  // `route` is one of a fixed few.
  void count_response(std::string_view route, int status);
  void count_transcription(double seconds);

  std::string text(const harken_model_info& model, bool is_healthy, int connections) const;

 private:
  static constexpr std::array kBounds = {0.005, 0.01, 0.025, 0.05, 0.1,  0.25, 0.5,
                                         1.0,   2.5,  5.0,   10.0, 30.0, 120.0};

  mutable std::mutex mutex_;
  std::map<std::pair<std::string_view, int>, int64_t> responses_;
  std::array<int64_t, kBounds.size() + 1> durations_ = {};
  double total_seconds_ = 0;
};

}  // namespace harken::server
