#include "text/formats.h"

#include <cmath>

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace harken {
namespace {

using Json = nlohmann::ordered_json;

double to_milliseconds(double seconds) { return std::round(seconds * 1000) / 1000; }

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string as_json(const Transcript& transcript) {
  Json segments = Json::array();
  for (const Segment& segment : transcript.segments) {
    segments.push_back({{"start", to_milliseconds(segment.start_seconds)},
                        {"end", to_milliseconds(segment.end_seconds)},
                        {"text", segment.text},
                        {"language", or_null(segment.language)},
                        {"emotion", or_null(segment.emotion)},
                        {"event", or_null(segment.event)}});
  }
  const Json json = {{"text", transcript.text},
                     {"model", or_null(transcript.model)},
                     {"device", transcript.device},
                     {"language", or_null(transcript.language)},
                     {"duration", to_milliseconds(transcript.duration_seconds)},
                     {"segments", segments}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string format_transcript(const Transcript& transcript, std::string_view format) {
  if (format == "txt") return transcript.text.empty() ? "" : transcript.text + "\n";
  if (format == "json") return as_json(transcript);
  fail(ErrorCode::kInvalidArgument, "there is no format \"", format, "\". Use txt or json.");
}

}  // namespace harken
