// Whisper's encoder and decoder, over windows whose caches are in device memory.
#pragma once

#include <span>
#include <vector>

#include "backends/decoder_ops.h"
#include "models/whisper/alignment.h"
#include "models/whisper/weights.h"
#include "models/workspace.h"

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
    void* sound_cache;
    void* text_cache;

    DecoderRow row(int token, int position) const {
      return {sound_cache, text_cache, nullptr, token, position};
    }
  };

  // The costs of encoding one window.
  double encoder_operations() const;
  size_t encoder_bytes() const;

  // Fills each window's sound cache.
  void encode(std::span<const Sound> windows);

  // Runs the start token of each window, which stays in its text cache as position 0.
  std::vector<FirstImpression> listen(std::span<const Sound> windows);

  // Puts prompt rows into their caches.
  void prompt(const std::vector<DecoderRow>& rows);

  // Extends each hypothesis by up to `steps` tokens, from the matching row on.
  void extend(std::vector<Hypothesis>& hypotheses, const std::vector<DecoderRow>& rows, int steps);
  // The same for searches, each of which has `beams` rows.
  void extend(std::vector<Search>& searches, const std::vector<DecoderRow>& rows, int beams,
              int steps);

  struct Script {
    Sound window;
    std::vector<int> tokens;  // from position 0 on
  };
  // How well each token of each script matches each 20 ms of its sound. Overwrites the text caches.
  std::vector<Affinity> align(std::span<const Script> scripts);

 private:
  enum Stage { kEncode, kListen, kPrompt, kExtend, kSearch };
  struct LayerScratch;
  struct EncoderLayout;
  struct DecoderLayout;

  LayerScratch plan_layer(int rows, int hidden);
  EncoderLayout plan_encoder(int windows);
  int distinct_rows(int samples) const;
  void run_front(const EncoderLayout& at, int distinct);
  void run_encoder(const EncoderLayout& at);
  DecoderLayout plan_decoder(int rows, bool scored);
  DecoderLayout begin_decoder(Stage stage, std::vector<DecoderRow> rows, int beams = 1);
  // `after_query` is given each layer whose cross-attention queries have just been made.
  void run_decoder(const DecoderLayout& at, const std::function<void(int)>& after_query = {});

  const WhisperParameters& model_;
  Workspace workspace_;
};

}  // namespace harken
