// Sound as the Realtime protocol carries it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace harken::server {

enum class Encoding { kPcm16, kMuLaw, kALaw };

// Nothing if it is not valid.
std::optional<std::string> decode_base64(std::string_view text);

// Takes the whole samples out of `bytes`, which may keep half of one for the next call.
std::vector<float> take_samples(std::string& bytes, Encoding encoding);

}  // namespace harken::server
