// The CUDA back end. It needs only the driver, which it loads at run time.
#pragma once

#include <memory>
#include <string>

#include "backends/cuda/card_facts.h"
#include "backends/ops.h"

namespace harken::cuda {

// Throws if the card cannot load `code`.
std::unique_ptr<Ops> open_card(const Driver& driver, const CardFacts& card, const Code& code,
                               Precision precision);

}  // namespace harken::cuda
