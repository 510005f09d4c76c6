#pragma once

#include <memory>

#include "backends/cuda/device.h"
#include "backends/decoder_ops.h"

namespace harken::cuda {

// Both arguments must outlive the result.
std::unique_ptr<DecoderOps> make_decoder(Device& device, const Traits& traits);

}  // namespace harken::cuda
