// What a client asks of the model, in either protocol.
#pragma once

#include <optional>
#include <string>

#include "server/context.h"

namespace harken::server {

struct Wishes {
  std::string language;
  std::string prompt;
  std::string hotwords;
  std::string script;
  std::optional<bool> itn;

  bool operator==(const Wishes&) const = default;
};

// The library's options for them. Throws an ApiError or an Exception.
class WishedOptions {
 public:
  WishedOptions(const Context& context, Wishes wishes);
  WishedOptions(const WishedOptions&) = delete;
  WishedOptions& operator=(const WishedOptions&) = delete;

  harken_transcribe_options options;

 private:
  Wishes wishes_;
  std::optional<Hotwords> hotwords_;
};

}  // namespace harken::server
