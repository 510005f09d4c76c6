#include "server/guard.h"

#include <charconv>

#include "base/ascii.h"
#include "server/api_error.h"
#include "server/fields.h"

namespace harken::server {
namespace {

bool is_listed(const std::vector<std::string>& list, const std::string& wanted) {
  return std::ranges::any_of(list, [&](const std::string& entry) {
    const std::string lower = ascii_lowercase(entry);
    return entry == "*" || lower == wanted || lower == wanted + '/';
  });
}

// Nobody can point such a name elsewhere.
bool is_address(std::string_view name) {
  return name.starts_with('[') || name.find_first_not_of("0123456789.") == name.npos;
}

// It takes as long wherever they differ.
bool is_same_secret(std::string_view given, std::string_view secret) {
  size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < given.size(); ++i) {
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

// The page writes %2f for a character that a subprotocol may not hold.
std::string unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = text[i];
    if (byte == '%' && i + 2 < text.size()) {
      std::from_chars(&text[i + 1], &text[i + 1] + 2, byte, 16);
      i += 2;
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

std::string given_key(const Request& request) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view authorization = request.header("authorization");
  if (ascii_lowercase(authorization).starts_with(kScheme)) {
    return std::string(trimmed(authorization.substr(kScheme.size())));
  }
  // A browser's WebSocket can set no other header.
  constexpr std::string_view kPrefix = "openai-insecure-api-key.";
  for (const std::string_view offer : split_list(request.header("sec-websocket-protocol"), ',')) {
    if (offer.starts_with(kPrefix)) return unescape(offer.substr(kPrefix.size()));
  }
  return {};
}

}  // namespace

void Guard::check_source(const Request& request) const {
  const std::string host = ascii_lowercase(request.header("host"));
  const std::string name = host.substr(0, host.find(':'));
  if (name != "localhost" && !is_address(name) && !is_listed(hosts, name) &&
      !is_listed(hosts, host)) {
    throw ApiError{403, "foreign_host",
                   "the Host " + quote(name) +
                       " is not one of this server's names. If it should "
                       "be, start the server with --allow-host and that name."};
  }
  const std::string origin = ascii_lowercase(request.header("origin"));
  const bool is_own = origin.empty() || origin == "http://" + host || origin == "https://" + host;
  if (!is_own && !is_listed(origins, origin)) {
    throw ApiError{403, "foreign_origin",
                   "pages from " + quote(origin) +
                       " may not use this server. If they should, "
                       "start it with --allow-origin and that origin."};
  }
}

void Guard::check_key(const Request& request) const {
  if (api_key.empty() || is_same_secret(given_key(request), api_key)) return;
  throw ApiError{401, "invalid_api_key",
                 "the API key is missing or wrong. Send the server's own, as "
                 "`Authorization: Bearer KEY`."};
}

Headers Guard::cors_headers(const Request& request) const {
  const std::string_view origin = request.header("origin");
  if (origin.empty() || !is_listed(origins, ascii_lowercase(origin))) return {};
  Headers headers = {{"Access-Control-Allow-Origin", std::string(origin)}, {"Vary", "Origin"}};
  if (request.method == "OPTIONS") {
    headers.emplace_back("Access-Control-Allow-Methods", "GET, POST");
    headers.emplace_back("Access-Control-Allow-Headers",
                         request.header("access-control-request-headers"));
    headers.emplace_back("Access-Control-Max-Age", "600");
  }
  return headers;
}

}  // namespace harken::server
