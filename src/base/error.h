// The one exception type of the library. The C boundary turns it into a status.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace harken {

enum class ErrorCode {
  kInvalidArgument,
  kUnsupported,  // a valid request that this model cannot honour
  kFile,         // missing, unreadable or unwritable, a full disk included
  kBadModel,
  kBadAudio,
  kNetwork,
  kHubRefused,  // the hub answered, and will not serve this file
  kDevice,
  kOutOfMemory,
  kNonFinite,
  kCancelled,
};

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

// The parts should name the cause and the remedy.
template <class... Parts>
[[noreturn]] void fail(ErrorCode code, const Parts&... parts) {
  throw Error(code, concat(parts...));
}

}  // namespace harken
