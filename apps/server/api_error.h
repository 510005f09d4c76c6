// JSON, and errors in OpenAI's shape.
#pragma once

#include <nlohmann/json.hpp>

#include "base/json_writing.h"
#include "server/http.h"

namespace harken::server {

using Json = nlohmann::json;

Response json_response(const Json& json, int status = 200);

struct ApiError {
  int status;
  std::string code;
  std::string message;  // names the cause and the remedy
  std::string param;

  // From the exception that is being handled, whatever that is.
  static ApiError current();

  bool is_device_failure() const { return code == "device_error"; }
  Json json() const;
  Response response() const;
};

[[noreturn]] void reject_value(const std::string& param, const std::string& message);

// A client's text for a message: in quotes, and not too long.
std::string quote(std::string_view text);

}  // namespace harken::server
