#include "hub/settings.h"

#include <charconv>

#include "base/ascii.h"
#include "base/files.h"
#include "hub/certificates.h"

namespace harken {
namespace {

// The first that is set. Values that were read from a file or set in cmd.exe often end in white
// space.
std::string variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    std::string value(trimmed(environment_variable(name).value_or("")));
    if (!value.empty()) return value;
  }
  return "";
}

bool is_true(std::string_view text) {
  const std::string value = ascii_lowercase(text);
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

}  // namespace

HubSettings HubSettings::from_environment() {
  HubSettings settings{
      .endpoint = variable({"HF_ENDPOINT"}),
      .token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}),
      .certificate_file = variable({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}),
      .certificate_folder = variable({"SSL_CERT_DIR"}),
      .offline = is_true(variable({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}))};
  settings.endpoint.erase(settings.endpoint.find_last_not_of('/') + 1);
  if (settings.endpoint.empty()) settings.endpoint = "https://huggingface.co";
  if (settings.endpoint.find("://") == std::string::npos) settings.endpoint.insert(0, "https://");
  const std::string timeout = variable({"HF_HUB_DOWNLOAD_TIMEOUT"});
  int seconds = 0;
  std::from_chars(timeout.data(), timeout.data() + timeout.size(), seconds);
  if (seconds > 0) settings.patience = std::chrono::seconds(seconds);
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
