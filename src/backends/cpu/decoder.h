#pragma once

#include <memory>

#include "backends/cpu/machine.h"
#include "backends/decoder_ops.h"

namespace harken::cpu {

// The machine must outlive the result.
std::unique_ptr<DecoderOps> make_decoder(Machine& machine, Precision precision);

}  // namespace harken::cpu
