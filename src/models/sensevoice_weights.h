// SenseVoice's weights: read and rounded on the host, then handed to a device.
#pragma once

#include <memory>
#include <vector>

#include "base/thread_pool.h"
#include "models/front_end.h"
#include "models/sanm.h"
#include "text/ctc.h"
#include "weights/gguf.h"

namespace harken {

// All that can be made of the file without a device.
struct SenseVoiceSource {
  static constexpr int kStackedFrames = 7;
  static constexpr int kFramesPerRow = 6;
  static constexpr int kInputWidth = kStackedFrames * kFunAsrMels;
  // The pipeline's pieces need 504; the rest lets a longer clip be checked in one pass.
  static constexpr int kMostRows = 2048;

  // Throws kBadModel.
  SenseVoiceSource(const Gguf& file, Precision precision, ThreadPool& pool);

  TensorSet tensors;
  SanmShape shape;
  CtcVocabulary vocabulary;
  int first_stack;  // the layers before the middle norm
  std::vector<float> positions;
  std::vector<SanmSource> layers;
  GgufDense head;
};

struct SenseVoiceWeights {
  SenseVoiceWeights(Ops& ops, const SenseVoiceSource& source);

  WeightStore store;
  SanmShape shape;
  CtcVocabulary vocabulary;
  std::unique_ptr<FilterBank> filter_bank;
  Stacking stacking;
  Matrix query_table;
  Matrix positions;
  std::vector<SanmLayer> layers;
  int first_stack;
  Norm middle_norm;
  Norm final_norm;  // for taps alone: the head's own copy is balanced against its weights
  Dense head;
};

}  // namespace harken
