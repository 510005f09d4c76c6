// SenseVoice's weights: read and rounded on the host, then handed to a device.
#pragma once

#include <array>

#include "base/thread_pool.h"
#include "models/sanm_encoder.h"
#include "text/ctc.h"

namespace harken {

inline constexpr int kSenseVoiceQueryRows = 4;  // they precede a clip's features, and give its tags

// Rows of the query embedding: for the language, the emotion, the event and the normalisation.
using SenseVoiceQueries = std::array<int, kSenseVoiceQueryRows>;

// All that can be made of the file without a device.
struct SenseVoiceSource {
  // Throws kBadModel.
  SenseVoiceSource(const Gguf& file, Precision precision, ThreadPool& pool);

  Arena arena;
  SanmEncoderSource encoder;
  CtcVocabulary vocabulary;
  SenseVoiceQueries queries;  // unless a request says otherwise
  GgufDense head;
};

struct SenseVoiceWeights {
  SenseVoiceWeights(Ops& ops, const SenseVoiceSource& source);

  WeightStore store;
  SanmEncoder encoder;
  CtcVocabulary vocabulary;
  SenseVoiceQueries queries;
  Norm middle_norm;
  Norm final_norm;  // for taps alone: the head's own copy is balanced against its weights
  Dense head;
};

}  // namespace harken
