// Whisper's weights: from a hub folder, or from the 8-bit copy that Harken derives from one.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/observer.h"
#include "base/thread_pool.h"
#include "models/weight_store.h"
#include "models/whisper/config.h"

namespace harken {

struct WhisperSource {
  WhisperDescription description;
  TensorSet tensors;
  bool is_copy = false;
  std::map<std::string, Int8Dense> rounded;  // by round_whisper()
};

// These throw kFile or kBadModel.
WhisperSource open_whisper_folder(const Path& folder);
// The copy is self-contained: it runs without its folder.
WhisperSource open_whisper_copy(const Path& copy);
// Makes the copy first if it is missing, damaged or stale. If it cannot be saved, that costs only
// time: there is a warning, and the folder itself is returned.
WhisperSource open_whisper_through_copy(const Path& folder, const Path& copy,
                                        const Observer& observer);

// Rounds a folder's weights in memory, as it must be before it is loaded at Precision::kFast.
void round_whisper(WhisperSource& source, ThreadPool& pool);

struct WhisperLayer {
  Dense qkv;
  Dense out;
  Dense cross_query;  // these three in the decoder alone
  Dense cross_keys_values;
  Dense cross_out;
  Dense up;
  Dense down;
};

struct WhisperWeights {
  Dense conv1;  // convolutions are products over stacked frames
  Dense conv2;
  Matrix encoder_positions;
  std::vector<WhisperLayer> encoder;
  Norm encoder_norm;  // for taps alone: each cross_keys_values has its own balanced copy
  Dense tokens;
  Matrix decoder_positions;
  std::vector<WhisperLayer> decoder;
  Norm decoder_norm;
  Dense head;
};

WhisperWeights load_whisper_weights(WeightStore& store, const WhisperSource& source,
                                    Precision precision);

}  // namespace harken
