#pragma once

#include <memory>

#include "backends/decoder_ops.h"

namespace harken::reference {

std::unique_ptr<DecoderOps> make_decoder();

}  // namespace harken::reference
