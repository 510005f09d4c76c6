// SenseVoiceSmall: a SAN-M encoder with a CTC head, for five languages.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "models/runner.h"
#include "models/sensevoice_weights.h"

namespace harken {

inline constexpr std::string_view kSenseVoiceArchitecture = "sensevoice-small";

struct SenseVoiceLanguage {
  std::string_view code;
  int query;  // its row of the query embedding
};
inline constexpr std::array<SenseVoiceLanguage, 5> kSenseVoiceLanguages = {
    {{"zh", 3}, {"en", 4}, {"yue", 7}, {"ja", 11}, {"ko", 12}}};

std::unique_ptr<Recognizer> load_sensevoice(Ops& ops, const SenseVoiceSource& source);

}  // namespace harken
