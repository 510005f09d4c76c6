// The log-mel filter bank, as matrix products.
#pragma once

#include "backends/cpu/linear.h"
#include "backends/cpu/machine.h"
#include "backends/ops.h"

namespace harken::cpu {

// A frame is folded about its centre into an even and an odd half, which meet only cosines and
// only sines. That halves the work of a plain DFT, and the shift in phase leaves powers alone.
class FoldedFilterBank : public FilterBank {
 public:
  explicit FoldedFilterBank(const FilterBankSpec& spec);

  void log_mel(Machine& machine, Matrix out, const Batch& frames, const float* samples,
               const Span* clips) const;

 private:
  // The frames of `clip` from `first` on.
  void transform(const Machine& machine, Matrix out, std::span<const float> clip, int first,
                 Workspace& workspace) const;

  FilterBankSpec spec_;
  PanelLinear cosines_;
  PanelLinear sines_;
  PanelLinear filters_;
};

}  // namespace harken::cpu
