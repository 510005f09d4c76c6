// Whisper's encoder and decoder, over windows whose caches are in device memory.
#pragma once

#include <span>
#include <vector>

#include "models/whisper/weights.h"
#include "models/workspace.h"

namespace harken {

// All of the model that lives on the device.
struct WhisperParameters {
  WhisperParameters(Ops& ops, const WhisperSource& source, Precision precision, bool timestamps);

  // A window's cache holds, for each decoder layer, the sound's section and then the text's.
  size_t cache_bytes() const;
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

// What the logits after the start token say about a window.
struct FirstImpression {
  float no_speech;
  std::vector<float> languages;  // these sum to one
};

class WhisperNetwork {
 public:
  WhisperNetwork(const WhisperParameters& model, const Tap& tap)
      : model_(model), workspace_(model.ops, tap) {}

  struct Sound {
    std::span<const float> samples;  // at most a window
    void* cache;
  };

  // The costs of encoding one window.
  double encoder_operations() const;
  size_t encoder_bytes() const;

  // Fills each cache's sound sections.
  void encode(std::span<const Sound> windows);

  // Runs the start token of each cache, which stays in it as position 0.
  std::vector<FirstImpression> listen(std::span<const Sound> windows);

  // Puts prompt rows into their caches.
  void prompt(const std::vector<DecoderRow>& rows);

  // Extends each hypothesis by up to `steps` tokens, from the matching row on.
  void extend(std::vector<Hypothesis>& hypotheses, const std::vector<DecoderRow>& rows, int steps);

 private:
  enum Stage { kEncode, kListen, kPrompt, kExtend };
  struct LayerScratch;
  struct EncoderLayout;
  struct DecoderLayout;

  LayerScratch plan_layer(int rows, int hidden);
  EncoderLayout plan_encoder(int windows);
  void run_encoder(const EncoderLayout& at);
  DecoderLayout begin_decoder(Stage stage, std::vector<DecoderRow> rows);
  void run_decoder(const DecoderLayout& at);

  const WhisperParameters& model_;
  Workspace workspace_;
};

}  // namespace harken
