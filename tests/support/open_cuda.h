#pragma once

#include "backends/cuda/card_choice.h"
#include "base/error.h"

namespace harken {

// With no self-test, so that a wrong kernel fails the test that names it. Throws with the reason.
inline std::unique_ptr<Ops> open_cuda(Precision precision) {
  cuda::CardChoice choice =
      cuda::choose_card({.precision = precision,
                         .kernels = environment_variable("HARKEN_TEST_KERNELS").value_or("")});
  if (!choice.ops) fail(ErrorCode::kDevice, choice.refusals.back());
  return std::move(choice.ops);
}

}  // namespace harken
