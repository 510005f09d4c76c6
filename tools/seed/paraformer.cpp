#include <cmath>

#include "models/paraformer/network.h"
#include "seed/sanm_writer.h"

namespace harken::seed {
namespace {

std::vector<std::string> vocabulary(int size) {
  constexpr int kLetters = 26;  // left out, since they would merge
  std::vector<std::string> pieces = {"<blank>", "<s>", "</s>"};
  for (int i = 0; pieces.size() + 1 < size; ++i) {
    pieces.push_back(nonsense_word(kLetters + i) + (i % 3 == 0 ? "@@" : ""));
  }
  pieces.emplace_back("<unk>");
  return pieces;
}

// A row weighs about 0.27, which makes 4.5 tokens a second. The weights vary little, since their
// errors add up along a clip, and tokens that begin anywhere would move with them.
void add_predictor(SanmWriter& file, int width) {
  const float deviation = 1 / std::sqrt(static_cast<float>(width));
  file.add_random("predictor.cif_conv1d.weight", {width, width, kPredictorTaps},
                  {deviation / std::sqrt(float{kPredictorTaps})});
  file.add_random("predictor.cif_conv1d.bias", {width}, {0.05F});
  file.add_random("predictor.cif_output.weight", {1, width},
                  {0.05F * deviation, 0, SanmWriter::centre});
  file.add(fixed_tensor("predictor.cif_output.bias", {-1}));
}

void add_feed_forward(SanmWriter& file, const std::string& layer, const SanmRecipe& recipe) {
  const int width = recipe.width;
  const float outlier = recipe.outlier_scale;
  const SanmWriter::RowScale large = SanmWriter::constant(recipe.activation_scale);
  file.add_norm(layer + ".norm1", width, 1, outlier);
  file.add_linear(layer + ".feed_forward.w_1", 4 * width, width, large, large, outlier);
  file.add_norm(layer + ".feed_forward.norm", 4 * width, 1, outlier);
  file.add_linear(layer + ".feed_forward.w_2", width, 4 * width, large, nullptr, outlier);
}

// As in the encoder, each branch only adjusts the residual stream.
void add_decoder_layer(SanmWriter& file, const std::string& layer, const SanmRecipe& recipe) {
  constexpr float kBranch = 0.15F;
  const int width = recipe.width;
  const SanmWriter::RowScale one = SanmWriter::constant(1);
  add_feed_forward(file, layer, recipe);
  file.add_norm(layer + ".norm2", width, kBranch, 1);
  file.add_random(layer + ".self_attn.fsmn_block.weight", {SanmWriter::kTaps, width}, {0.1F});
  file.add_norm(layer + ".norm3", width, 1, recipe.outlier_scale);
  file.add_linear(layer + ".src_attn.linear_q", width, width, SanmWriter::constant(2), one,
                  recipe.outlier_scale);
  file.add_linear(layer + ".src_attn.linear_k_v", 2 * width, width, one, one, 1);
  file.add_linear(layer + ".src_attn.linear_out", width, width, SanmWriter::constant(kBranch),
                  SanmWriter::constant(kBranch), 1);
}

}  // namespace

void write_paraformer(const Path& path, const SanmRecipe& recipe) {
  SanmWriter file(recipe);
  file.set("general.architecture", kParaformerArchitecture);
  file.set("pf.enc.output_size", recipe.width);
  file.set_layer_shape("pf.enc.");
  file.set("pf.enc.num_blocks", recipe.first_layers);
  file.set_layer_shape("pf.dec.");
  file.set("pf.dec.num_blocks", recipe.second_layers);
  file.set("pf.dec.att_layer_num", recipe.second_layers);
  file.set("pf.dec.decoders3", 1);
  file.set("pf.vocab_size", recipe.vocabulary);
  if (!recipe.is_early_export) file.set("pf.vocab", vocabulary(recipe.vocabulary));
  file.set_real("pf.predictor.tail_threshold", 0.45F);
  file.set_real("pf.predictor.threshold", 1);

  const Cmvn cmvn = funasr_cmvn(kStackedFrames);
  file.add(fixed_tensor("cmvn.shift", cmvn.shift));
  file.add(fixed_tensor("cmvn.scale", cmvn.scale));
  file.add_encoder();
  file.add_norm("encoder.after_norm", recipe.width, 1, 1);
  add_predictor(file, recipe.width);
  for (int i = 0; i < recipe.second_layers; ++i) {
    add_decoder_layer(file, concat("decoder.decoders.", i), recipe);
  }
  add_feed_forward(file, "decoder.decoders3.0", recipe);
  file.add_norm("decoder.after_norm", recipe.width, 1, 1);
  // The biases vary as much as the sums do. As in speech, some tokens are then far more common than
  // others, and fewer rows are near ties.
  file.add_linear("decoder.output_layer", recipe.vocabulary, recipe.width, SanmWriter::constant(1),
                  SanmWriter::constant(20), 1);
  file.write(path);
}

}  // namespace harken::seed
