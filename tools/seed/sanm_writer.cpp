#include "seed/sanm_writer.h"

#include <cmath>
#include <numeric>

#include "models/sanm_encoder.h"

namespace harken::seed {
namespace {

constexpr int kHeadWidth = 128;

bool is_outlier(size_t channel) { return channel % 128 == 77; }

}  // namespace

void SanmWriter::set_layer_shape(const std::string& keys) {
  set(keys + "attention_heads", recipe_.width / kHeadWidth);
  set(keys + "kernel_size", kTaps);
}

void SanmWriter::add_random(const std::string& name, const Shape& shape,
                            const Distribution& distribution, TensorType type) {
  add(seeded_tensor(recipe_.seed, name, type, shape, distribution));
}

// The first layer starts the residual stream; the later ones only adjust it.
void SanmWriter::add_encoder() {
  add_layer("encoder.encoders0.0", kFeatureWidth, 4);
  for (int i = 0; i + 1 < recipe_.first_layers; ++i) {
    add_layer(concat("encoder.encoders.", i), recipe_.width, 1);
  }
}

void SanmWriter::add_norm(const std::string& name, int width, float scale, float outlier_scale) {
  const auto adjust = [=](int64_t /*index*/, std::span<float> row) {
    for (size_t i = 0; i < row.size(); ++i) row[i] *= scale * (is_outlier(i) ? outlier_scale : 1);
  };
  add_random(name + ".weight", {width}, {0.1F, 1, adjust});
  add_random(name + ".bias", {width}, {0.05F, 0, adjust});
}

void SanmWriter::centre(int64_t /*index*/, std::span<float> row) {
  const float mean = std::accumulate(row.begin(), row.end(), 0.0F) / static_cast<float>(row.size());
  for (float& value : row) value -= mean;
}

void SanmWriter::add_linear(const std::string& name, int outputs, int inputs,
                            const RowScale& weight_scale, const RowScale& bias_scale,
                            float outlier_scale) {
  const auto adjust = [=](int64_t output, std::span<float> row) {
    centre(output, row);
    const float scale = weight_scale(output);
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = row[i] * scale / (is_outlier(i) ? outlier_scale : 1);
    }
  };
  const bool fits = recipe_.type != TensorType::kQ8_0 || inputs % Q8Block::kSize == 0;
  add_random(name + ".weight", {outputs, inputs},
             {1 / std::sqrt(static_cast<float>(inputs)), 0, adjust},
             fits ? recipe_.type : TensorType::kF32);
  if (!bias_scale) return;
  add_random(name + ".bias", {outputs}, {0.05F, 0, [=](int64_t /*index*/, std::span<float> row) {
                                           for (int i = 0; i < outputs; ++i)
                                             row[i] *= bias_scale(i);
                                         }});
}

void SanmWriter::add_layer(const std::string& prefix, int inputs, float strength) {
  constexpr float kBranch = 0.5F;
  const int width = recipe_.width;
  const float large = recipe_.activation_scale;
  const float outlier = recipe_.outlier_scale;
  const RowScale qkv = [=](int64_t output) {
    return output < 2 * width ? 1.25F : kBranch * strength * large;
  };
  const RowScale up = [=](int64_t output) { return large * (is_outlier(output) ? outlier : 1); };

  add_norm(prefix + ".norm1", inputs, 1, outlier);
  add_linear(prefix + ".self_attn.linear_q_k_v", 3 * width, inputs, qkv, qkv, outlier);
  add_random(prefix + ".self_attn.fsmn_block.weight", {kTaps, width}, {0.1F});
  add_linear(prefix + ".self_attn.linear_out", width, width, constant(kBranch), constant(large), 1);
  add_norm(prefix + ".norm2", width, 1, outlier);
  add_linear(prefix + ".feed_forward.w_1", 4 * width, width, up, up, outlier);
  add_linear(prefix + ".feed_forward.w_2", width, 4 * width, constant(kBranch), constant(large),
             outlier);
}

}  // namespace harken::seed
