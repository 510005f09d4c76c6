// The filter banks and feature normalisation that the models were trained with.
#pragma once

#include <vector>

#include "backends/ops.h"
#include "weights/tensor.h"

namespace harken {

inline constexpr int kFunAsrMels = 80;

// Kaldi's, which every FunASR model uses.
FilterBankSpec funasr_filter_bank();

// How many whole frames the samples hold.
constexpr int64_t frame_count(int64_t samples) {
  constexpr int kFrame = FilterBankSpec::kFrame;
  return samples < kFrame ? 0 : 1 + (samples - kFrame) / FilterBankSpec::kHop;
}

// (feature + shift) * scale
struct Cmvn {
  std::vector<float> shift;
  std::vector<float> scale;
};

// For `stacked` frames side by side.
Cmvn funasr_cmvn(int stacked);

// The file's constants if they are sound. The published SenseVoice files hold one shift, and the
// shifts in place of the scales; such files get funasr_cmvn().
Cmvn read_cmvn(const TensorSet& tensors, int stacked);

FilterBankSpec whisper_filter_bank(int mels);

}  // namespace harken
