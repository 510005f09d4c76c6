// How Harken writes JSON, with either of nlohmann's types.
#pragma once

#include <cmath>
#include <string>
#include <string_view>

namespace harken {

// Becomes null if the text is empty. It lasts only for the expression that holds it.
struct OrNull {
  std::string_view text;
};

template <class Json>
void to_json(Json& json, const OrNull& value) {
  json = value.text.empty() ? Json() : Json(value.text);
}

inline double rounded(double value, double parts = 1000) {
  return std::round(value * parts) / parts;
}

// Bytes that are not UTF-8, as in a path or a client's words, are replaced.
template <class Json>
std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace harken
