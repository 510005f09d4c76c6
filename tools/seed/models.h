// Models with random weights in the published layouts. They show speed and agreement with other
// code, and say nothing about accuracy.
#pragma once

#include <string>

#include "weights/tensor.h"

namespace harken::seed {

// For SenseVoice, whose sizes are the defaults, and Paraformer, whose second stack is its decoder.
struct SanmRecipe {
  uint32_t seed = 1;
  TensorType type = TensorType::kQ8_0;
  int first_layers = 50;
  int second_layers = 20;
  int width = 512;
  int vocabulary = 25055;
  // Multiplies attention values, hidden rows and the residual, and leaves the result as it was.
  float activation_scale = 1;
  // Makes a few channels of every layer norm's output and of every hidden row this much larger,
  // and the weights that read them as much smaller.
  float outlier_scale = 1;
  bool is_early_export = false;  // which has no vocabulary
};

inline constexpr SanmRecipe kParaformerRecipe = {.second_layers = 16, .vocabulary = 8404};

void write_sensevoice(const Path& path, const SanmRecipe& recipe);
void write_paraformer(const Path& path, const SanmRecipe& recipe);

struct WhisperRecipe {
  uint32_t seed = 1;
  TensorType type = TensorType::kF16;
  int width = 0;
  int encoder_layers = 0;
  int decoder_layers = 0;
  int mels = 80;
  int text_tokens = 50257;  // 50256 in the English-only models
  int languages = 99;
  int encoder_positions = 1500;
  int shards = 1;
  double tokens_per_second = 3;  // 0 leaves the length to the weights
};

// The shapes and ids of "whisper-base", "whisper-tiny.en" and so on. Throws for any other name.
WhisperRecipe whisper_recipe(const std::string& name);

void write_whisper(const Path& folder, const WhisperRecipe& recipe);

}  // namespace harken::seed
