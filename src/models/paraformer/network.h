// Paraformer: a SAN-M encoder, a predictor that counts the tokens, and a decoder that writes them
// all at once. It knows Mandarin and English, and writes no punctuation.
#pragma once

#include <memory>
#include <string_view>

#include "models/paraformer/weights.h"
#include "models/runner.h"

namespace harken {

inline constexpr std::string_view kParaformerArchitecture = "paraformer";

std::unique_ptr<Recognizer> load_paraformer(Ops& ops, const ParaformerSource& source);

}  // namespace harken
