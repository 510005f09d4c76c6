// Who may ask. Any page in a user's browser can reach loopback, directly or through a name of its
// own that it points there, so the Origin and the Host are checked as well as the key.
#pragma once

#include "server/http.h"

namespace harken::server {

struct Guard {
  std::string api_key;               // empty: none is needed
  std::vector<std::string> hosts;    // beside localhost and plain addresses; "*" is any
  std::vector<std::string> origins;  // beside the server's own; "*" is any

  // These throw an ApiError.
  void check_source(const Request& request) const;
  void check_key(const Request& request) const;

  // What lets a page from one of `origins` read the response.
  Headers cors_headers(const Request& request) const;
};

}  // namespace harken::server
