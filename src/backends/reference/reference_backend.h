// Every operation in plain scalar code with double sums: the meaning that back ends are held to.
#pragma once

#include <memory>

#include "backends/ops.h"

namespace harken {

std::unique_ptr<Ops> open_reference();

}  // namespace harken
