// The fixture that runs each test on every back end.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>

#include "backends/ops.h"
#include "ops/rig.h"

namespace harken {

struct TestedBackend {
  std::string instruction_set;  // empty for CUDA
  Precision precision = Precision::kFast;

  bool is_cuda() const { return instruction_set.empty(); }
  float Tolerance::*tolerance() const;
  std::string name() const;
  std::unique_ptr<Ops> open(int threads) const;
};

class OpsTest : public testing::TestWithParam<TestedBackend> {
 protected:
  void SetUp() override;

  Ops& ops() const { return *ops_; }

  // Holds all that `scenario` records on this back end to what it records on the reference. The
  // reference runs once for all back ends, so a scenario must not depend on which it is given.
  void compare(const std::string& label, const std::function<void(Rig&)>& scenario);

 private:
  Ops* ops_ = nullptr;
};

}  // namespace harken
