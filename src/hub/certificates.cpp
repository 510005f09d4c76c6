#include "hub/certificates.h"

#include "base/files.h"

namespace harken {

std::string system_certificate_file() {
  for (const char* place : {
           "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch
           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // RHEL, Fedora
           "/etc/pki/tls/certs/ca-bundle.crt",                   // their relatives
           "/etc/ssl/ca-bundle.pem",                             // SUSE
           "/etc/ssl/cert.pem",                                  // OpenSSL's own default
       }) {
    if (is_file(place)) return place;
  }
  return "";
}

}  // namespace harken
