// A fixture that runs each test on the CPU and the GPU, at both precisions.
#pragma once

#include "backends/device_choice.h"
#include "support/testing.h"

namespace harken {

class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      device_ = open_device(
          {.backend = on_gpu() ? Backend::kCuda : Backend::kCpu, .precision = precision()});
    } catch (const Error& error) {
      if (!on_gpu() || environment_variable("HARKEN_TEST_REQUIRE_CUDA")) throw;
      GTEST_SKIP() << error.what();
    }
  }

  static bool on_gpu() { return GetParam().starts_with("cuda"); }
  static bool exact() { return GetParam().ends_with("exact"); }
  static Precision precision() { return exact() ? Precision::kExact : Precision::kFast; }
  // The relative L2 error that a network's output may have.
  static double tolerance() { return exact() ? 1e-4 : 3e-2; }
  Ops& ops() const { return *device_.ops; }

 private:
  Device device_;
};

#define HARKEN_ON_EACH_DEVICE(Suite)                                                            \
  INSTANTIATE_TEST_SUITE_P(, Suite,                                                             \
                           testing::Values("cpu_fast", "cpu_exact", "cuda_fast", "cuda_exact"), \
                           [](const auto& info) { return info.param; })

}  // namespace harken
