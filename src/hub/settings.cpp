#include "hub/settings.h"

#include "base/ascii.h"
#include "base/files.h"
#include "hub/certificates.h"

namespace harken {
namespace {

// Values that were read from a file or set in cmd.exe often end in white space.
std::string variable(const char* name) {
  return std::string(trimmed(environment_variable(name).value_or("")));
}

bool is_true(std::string_view text) {
  const std::string value = ascii_lowercase(text);
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

}  // namespace

HubSettings HubSettings::from_environment() {
  HubSettings settings{.endpoint = variable("HF_ENDPOINT"),
                       .token = variable("HF_TOKEN"),
                       .certificate_folder = variable("SSL_CERT_DIR"),
                       .offline = is_true(variable("HF_HUB_OFFLINE"))};
  settings.endpoint.erase(settings.endpoint.find_last_not_of('/') + 1);
  if (settings.endpoint.empty()) settings.endpoint = "https://huggingface.co";
  if (settings.endpoint.find("://") == std::string::npos) settings.endpoint.insert(0, "https://");
  for (const char* name : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (settings.certificate_file.empty()) settings.certificate_file = variable(name);
  }
#ifndef _WIN32
  if (settings.certificate_file.empty()) settings.certificate_file = system_certificate_file();
#endif
  return settings;
}

std::string HubSettings::public_endpoint() const {
  const size_t at = endpoint.rfind('@');
  if (at == std::string::npos) return endpoint;
  return endpoint.substr(0, endpoint.find("://") + 3) + endpoint.substr(at + 1);
}

}  // namespace harken
