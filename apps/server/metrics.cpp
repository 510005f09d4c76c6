#include "server/metrics.h"

#include <algorithm>
#include <sstream>

namespace harken::server {
namespace {

std::string label(std::string_view value) {
  std::string escaped = "\"";
  for (const char c : value) {
    if (c == '\\' || c == '"' || c == '\n') escaped += '\\';
    escaped += c == '\n' ? 'n' : c;
  }
  return escaped + '"';
}

}  // namespace

void Metrics::count_response(std::string_view route, int status) {
  const std::lock_guard lock(mutex_);
  ++responses_[{route, status}];
}

void Metrics::count_transcription(double seconds) {
  const std::lock_guard lock(mutex_);
  ++durations_[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  total_seconds_ += seconds;
}

std::string Metrics::text(const harken_model_info& model, bool is_healthy, int connections) const {
  std::ostringstream out;
  out.precision(15);
  const auto family = [&](const char* name, const char* type, const char* help) {
    out << "# HELP harken_" << name << ' ' << help << "\n# TYPE harken_" << name << ' ' << type
        << '\n';
  };
  const auto single = [&](const char* name, const char* type, const char* help, int64_t value) {
    family(name, type, help);
    out << "harken_" << name << ' ' << value << '\n';
  };
  family("info", "gauge", "What runs, and where.");
  out << "harken_info{version=" << label(harken_version()) << ",model=" << label(model.name)
      << ",device=" << label(model.device) << "} 1\n";
  single("healthy", "gauge", "0 once the device has failed for good.", is_healthy ? 1 : 0);
  single("connections", "gauge", "Open connections.", connections);
  single("requests_in_flight", "gauge", "Files being uploaded or transcribed.", requests_in_flight);
  single("upload_bytes", "gauge", "The size of those.", upload_bytes);
  single("live_sessions", "gauge", "Open Realtime sessions.", live_sessions);
  single("live_backlog_bytes", "gauge", "Their sound that waits.", live_backlog_bytes);
  single("live_partials_total", "counter", "Partial texts sent.", partials);
  single("live_finals_total", "counter", "Final texts sent.", finals);
  family("audio_seconds_total", "counter", "Sound that has been taken in.");
  out << "harken_audio_seconds_total{source=\"file\"} " << static_cast<double>(file_audio_ms) / 1e3
      << "\nharken_audio_seconds_total{source=\"live\"} "
      << static_cast<double>(live_audio_us) / 1e6 << '\n';

  const std::lock_guard lock(mutex_);
  family("responses_total", "counter", "Answers. Status 499 is a client that left.");
  for (const auto& [key, count] : responses_) {
    out << "harken_responses_total{route=" << label(key.first) << ",status=\"" << key.second
        << "\"} " << count << '\n';
  }
  family("transcription_seconds", "histogram", "From a file's headers to its transcript.");
  int64_t count = 0;
  for (size_t i = 0; i < durations_.size(); ++i) {
    out << "harken_transcription_seconds_bucket{le=\"";
    i < kBounds.size() ? out << kBounds[i] : out << "+Inf";
    out << "\"} " << (count += durations_[i]) << '\n';
  }
  out << "harken_transcription_seconds_sum " << total_seconds_
      << "\nharken_transcription_seconds_count " << count << '\n';
  return out.str();
}

}  // namespace harken::server
