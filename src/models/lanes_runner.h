// The runner of the models whose batches are Passes over rows of FunASR's features.
#pragma once

#include "models/lanes.h"
#include "models/sanm_encoder.h"

namespace harken {

// What one row costs.
struct RowCost {
  double weights;  // that it is multiplied by
  double floats;   // of scratch memory
};

class LanesRunner final : public OnePassRunner {
 public:
  LanesRunner(Ops& ops, const RunnerOptions& options, RowCost cost,
              const std::function<std::unique_ptr<Pass>()>& make_pass)
      : OnePassRunner(ops, options,
                      {2 * cost.weights / kRowSamples, sizeof(float) * cost.floats / kRowSamples}),
        lanes_(ops, ops.traits().operations_per_second / (2 * cost.weights) * kRowSamples,
               make_pass) {}

 private:
  void run(std::span<Task* const> tasks) override { lanes_.run(tasks); }

  Lanes lanes_;
};

}  // namespace harken
