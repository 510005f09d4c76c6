// HTTP requests through libcurl, which also reads the proxy variables.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "hub/settings.h"

namespace harken {

struct HttpResponse {
  int status = 0;
  std::map<std::string, std::string> headers;  // names in lower case
  std::string failure;                         // why the exchange broke off, if it did

  // Empty if absent.
  std::string header(const std::string& name) const;
};

// Callbacks may throw. Those that return false end the exchange, which is no failure.
struct HttpRequest {
  std::string url;
  uint64_t first_byte = 0;
  std::function<bool(const HttpResponse&)> on_headers;  // of each redirect too
  std::function<bool(std::string_view)> on_body;        // without it, the request is a HEAD
  std::function<void()> on_tick;                        // often, even while nothing arrives
};

// Follows redirects and keeps connections open. For one thread at a time.
class HttpClient {
 public:
  explicit HttpClient(HubSettings settings);

  // Returns the last response that was seen.
  HttpResponse send(const HttpRequest& request);

 private:
  struct CloseConnections {
    void operator()(void* multi) const;
  };

  HubSettings settings_;
  std::unique_ptr<void, CloseConnections> multi_;
};

}  // namespace harken
