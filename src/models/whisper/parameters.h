// What Whisper's encoder and decoder share: the weights on the device, and a window's caches.
#pragma once

#include <span>

#include "backends/decoder_ops.h"
#include "models/whisper/weights.h"

namespace harken {

// All of the model that lives on the device.
struct WhisperParameters {
  WhisperParameters(Ops& ops, const WhisperSource& source, Precision precision, bool timestamps);

  // A window has one cache of its sound, and one of text for each beam, with a section a layer.
  size_t sound_cache_bytes() const { return config.decoder.layers * sound_bytes; }
  size_t text_cache_bytes() const { return config.decoder.layers * text_bytes; }
  CacheSection sound_section(int layer) const;
  CacheSection text_section(int layer) const;

  Ops& ops;
  WhisperConfig config;
  WeightStore store;
  WhisperWeights weights;
  std::unique_ptr<FilterBank> filter_bank;
  TokenRules rules;
  size_t sound_bytes;
  size_t text_bytes;
};

struct WindowSound {
  std::span<const float> samples;  // at most a window
  void* sound_cache;
  void* text_cache;

  DecoderRow row(int token, int position) const {
    return {sound_cache, text_cache, nullptr, token, position};
  }
};

}  // namespace harken
