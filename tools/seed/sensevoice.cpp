#include <cmath>

#include "models/sensevoice.h"
#include "seed/sanm_writer.h"

namespace harken::seed {
namespace {

std::vector<std::string> vocabulary(int size) {
  std::vector<std::string> pieces = {"<unk>", "<s>", "</s>"};
  const std::vector<std::string> tags = {"<|en|>", "<|NEUTRAL|>", "<|Speech|>", "<|withitn|>"};
  for (int i = 0; pieces.size() + tags.size() < size; ++i) {
    pieces.push_back((i % 3 == 0 ? "" : "▁") + nonsense_word(i));
  }
  pieces.insert(pieces.end(), tags.begin(), tags.end());
  return pieces;
}

// Logits have unit variance. The blank's is a constant that the best of the others beats in
// about three rows of ten, which makes five tokens a second.
void add_head(SanmWriter& file, const SanmRecipe& recipe) {
  const int size = recipe.vocabulary;
  const auto silence_blank = [](int64_t id, std::span<float> row) {
    if (id == 0) std::ranges::fill(row, 0.0F);
  };
  file.add_random("ctc.ctc_lo.weight", {size, recipe.width},
                  {1 / std::sqrt(static_cast<float>(recipe.width)), 0, silence_blank}, recipe.type);
  std::vector<float> bias(size);
  bias[0] = static_cast<float>(std::round(100 * (std::sqrt(2 * std::log(size)) - 0.29)) / 100);
  file.add(fixed_tensor("ctc.ctc_lo.bias", bias));
}

}  // namespace

void write_sensevoice(const Path& path, const SanmRecipe& recipe) {
  SanmWriter file(recipe);
  file.set("general.architecture", kSenseVoiceArchitecture);
  file.set("sv.input_size", kFeatureWidth);
  file.set("sv.output_size", recipe.width);
  file.set_layer_shape("sv.");
  file.set("sv.num_blocks", recipe.first_layers);
  file.set("sv.tp_blocks", recipe.second_layers);
  file.set("sv.vocab_size", recipe.vocabulary);
  file.set("sv.blank_id", 0U);
  file.set("sv.query_tokens", std::vector<int32_t>{0, 1, 2, recipe.is_early_export ? 15 : 14});
  if (!recipe.is_early_export) file.set("sv.vocab", vocabulary(recipe.vocabulary));

  // As broken as they are in the published files.
  file.add(fixed_tensor("cmvn.shift", {0}));
  file.add(fixed_tensor("cmvn.scale", funasr_cmvn(kStackedFrames).shift));
  const bool halved = recipe.type == TensorType::kF16;
  file.add_random("embed.weight", {16, kFeatureWidth}, {},
                  halved ? TensorType::kF16 : TensorType::kF32);

  file.add_encoder();
  file.add_norm("encoder.after_norm", recipe.width, 4 * recipe.activation_scale, 1);
  for (int i = 0; i < recipe.second_layers; ++i) {
    file.add_layer(concat("encoder.tp_encoders.", i), recipe.width, 1);
  }
  file.add_norm("encoder.tp_norm", recipe.width, 1, 1);
  add_head(file, recipe);
  file.write(path);
}

}  // namespace harken::seed
