#include "server/api_error.h"

#include "harken.hpp"

namespace harken::server {
namespace {

ApiError from_library(const Exception& error) {
  switch (error.status()) {
    case HARKEN_INVALID_ARGUMENT:
      return {400, "invalid_value", error.what()};
    case HARKEN_UNSUPPORTED:
      return {400, "unsupported_value", error.what()};
    case HARKEN_BAD_AUDIO:
      return {400, "invalid_audio", error.what(), "file"};
    case HARKEN_NON_FINITE:  // as samples far beyond full scale make it
      return {422, "not_finite", error.what(), "file"};
    case HARKEN_CANCELLED:
      return {499, "cancelled", "the client left"};
    case HARKEN_DEVICE_ERROR:
      return {503, "device_error", error.what()};
    case HARKEN_OUT_OF_MEMORY:
      return {503, "out_of_memory", error.what()};
    case HARKEN_NETWORK_ERROR:
    case HARKEN_HUB_REFUSED:
      return {503, "model_unavailable", error.what()};
    default:
      return {500, "internal_error", error.what()};
  }
}

}  // namespace

Response json_response(const Json& json, int status) {
  return {status, {{"Content-Type", "application/json; charset=utf-8"}}, dump(json)};
}

ApiError ApiError::current() {
  try {
    throw;
  } catch (const ApiError& error) {
    return error;
  } catch (const Refusal& refusal) {
    return {refusal.status, refusal.status == 503 ? "too_many_connections" : "bad_request",
            refusal.message};
  } catch (const Exception& error) {
    return from_library(error);
  } catch (const std::bad_alloc&) {
    return {503, "out_of_memory", "the server is out of memory. Try again shortly."};
  } catch (const std::exception& error) {
    return {500, "internal_error", error.what()};
  }
}

Json ApiError::json() const {
  const char* type = status >= 500   ? "server_error"
                     : status == 429 ? "rate_limit_error"
                                     : "invalid_request_error";
  return {{"message", message},
          {"type", type},
          {"param", param.empty() ? Json() : Json(param)},
          {"code", code}};
}

Response ApiError::response() const {
  Response response = json_response({{"error", json()}}, status);
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After", "1");
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

void reject_value(const std::string& param, const std::string& message) {
  throw ApiError{400, "invalid_value", message, param};
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 100;
  return '"' + std::string(text.substr(0, kLongest)) + (text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace harken::server
