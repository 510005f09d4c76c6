// Where Linux keeps the certificates that it trusts.
#pragma once

#include <string>

namespace harken {

// The distribution's bundle, or nothing. A libcurl that was built for one
// distribution knows this already; that of an archive must run on all.
std::string system_certificate_file();

}  // namespace harken
