// The CPU back end.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/ops.h"

namespace harken {

struct CpuOptions {
  Precision precision = Precision::kFast;
  int threads = 0;              // 0: as many as the process may really use
  std::string instruction_set;  // empty: the best; else one of cpu_instruction_sets()
};

// Those that this build can run on this processor, best first.
std::vector<std::string> cpu_instruction_sets();

std::unique_ptr<Ops> open_cpu(const CpuOptions& options);

}  // namespace harken
