// How to reach the hub, from the variables that Hugging Face's own client reads.
#pragma once

#include <chrono>
#include <string>

namespace harken {

struct HubSettings {
  std::string endpoint;  // with no final slash; it may hold a password
  std::string token;
  std::string certificate_file;
  std::string certificate_folder;
  bool offline = false;
  // The longest silence before a request is given up. Two in a row must fit into 15 s.
  std::chrono::milliseconds patience{6500};

  static HubSettings from_environment();

  // The endpoint without its user and password, for messages.
  std::string public_endpoint() const;
};

}  // namespace harken
