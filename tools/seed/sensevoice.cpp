#include <cmath>
#include <numeric>

#include "models/front_end.h"
#include "models/sensevoice.h"
#include "seed/gguf_writer.h"
#include "seed/models.h"
#include "seed/seeded_tensor.h"

namespace harken::seed {
namespace {

constexpr int kInputWidth = 560;
constexpr int kTaps = 11;
constexpr int kHeadWidth = 128;

bool is_outlier(size_t channel) { return channel % 128 == 77; }

std::vector<std::string> vocabulary(int size) {
  std::vector<std::string> pieces = {"<unk>", "<s>", "</s>"};
  const std::vector<std::string> tags = {"<|en|>", "<|NEUTRAL|>", "<|Speech|>", "<|withitn|>"};
  for (int i = 0; pieces.size() + tags.size() < size; ++i) {
    pieces.push_back((i % 3 == 0 ? "" : "▁") + nonsense_word(i));
  }
  pieces.insert(pieces.end(), tags.begin(), tags.end());
  return pieces;
}

class SenseVoiceWriter {
 public:
  explicit SenseVoiceWriter(const SenseVoiceRecipe& recipe) : recipe_(recipe) {}

  void write(const Path& path) {
    file_.set("general.architecture", kSenseVoiceArchitecture);
    file_.set("sv.input_size", kInputWidth);
    file_.set("sv.output_size", recipe_.width);
    file_.set("sv.attention_heads", recipe_.width / kHeadWidth);
    file_.set("sv.num_blocks", recipe_.first_layers);
    file_.set("sv.tp_blocks", recipe_.second_layers);
    file_.set("sv.kernel_size", kTaps);
    file_.set("sv.vocab_size", recipe_.vocabulary);
    file_.set("sv.blank_id", 0U);
    file_.set("sv.query_tokens", std::vector<int32_t>{0, 1, 2, 14});
    file_.set("sv.vocab", vocabulary(recipe_.vocabulary));

    // As broken as they are in the published files.
    file_.add(fixed_tensor("cmvn.shift", {0}));
    file_.add(fixed_tensor("cmvn.scale", funasr_cmvn(kInputWidth / kFunAsrMels).shift));
    const bool halved = recipe_.type == TensorType::kF16;
    add("embed.weight", {16, kInputWidth}, {}, halved ? TensorType::kF16 : TensorType::kF32);

    // The first layer of each stack starts a residual stream; the later ones only adjust it.
    add_layer("encoder.encoders0.0", kInputWidth, 4);
    for (int i = 0; i + 1 < recipe_.first_layers; ++i) {
      add_layer(concat("encoder.encoders.", i), recipe_.width, 1);
    }
    add_norm("encoder.after_norm", recipe_.width, 4 * recipe_.activation_scale, 1);
    for (int i = 0; i < recipe_.second_layers; ++i) {
      add_layer(concat("encoder.tp_encoders.", i), recipe_.width, 1);
    }
    add_norm("encoder.tp_norm", recipe_.width, 1, 1);
    add_head();
    file_.write(path);
  }

 private:
  using RowScale = std::function<float(int64_t output)>;

  void add(const std::string& name, const Shape& shape, const Distribution& distribution,
           TensorType type = TensorType::kF32) {
    file_.add(seeded_tensor(recipe_.seed, name, type, shape, distribution));
  }

  void add_norm(const std::string& name, int width, float scale, float outlier_scale) {
    const auto adjust = [=](int64_t /*index*/, std::span<float> row) {
      for (size_t i = 0; i < row.size(); ++i) row[i] *= scale * (is_outlier(i) ? outlier_scale : 1);
    };
    add(name + ".weight", {width}, {0.1F, 1, adjust});
    add(name + ".bias", {width}, {0.05F, 0, adjust});
  }

  // Rows sum to zero, so that the mean of a ReLU's output does not make all frames alike.
  void add_linear(const std::string& name, int outputs, int inputs, const RowScale& weight_scale,
                  const RowScale& bias_scale, float outlier_scale) {
    const auto adjust = [=](int64_t output, std::span<float> row) {
      const float mean = std::accumulate(row.begin(), row.end(), 0.0F) / static_cast<float>(inputs);
      const float scale = weight_scale(output);
      for (size_t i = 0; i < row.size(); ++i) {
        row[i] = (row[i] - mean) * scale / (is_outlier(i) ? outlier_scale : 1);
      }
    };
    const bool fits = recipe_.type != TensorType::kQ8_0 || inputs % Q8Block::kSize == 0;
    add(name + ".weight", {outputs, inputs}, {1 / std::sqrt(static_cast<float>(inputs)), 0, adjust},
        fits ? recipe_.type : TensorType::kF32);
    add(name + ".bias", {outputs}, {0.05F, 0, [=](int64_t /*index*/, std::span<float> row) {
                                      for (int i = 0; i < outputs; ++i) row[i] *= bias_scale(i);
                                    }});
  }

  void add_layer(const std::string& prefix, int inputs, float strength) {
    constexpr float kBranch = 0.5F;
    const int width = recipe_.width;
    const float large = recipe_.activation_scale;
    const float outlier = recipe_.outlier_scale;
    const auto constant = [](float value) { return [value](int64_t /*output*/) { return value; }; };
    const RowScale qkv = [=](int64_t output) {
      return output < 2 * width ? 1.25F : kBranch * strength * large;
    };
    const RowScale up = [=](int64_t output) { return large * (is_outlier(output) ? outlier : 1); };

    add_norm(prefix + ".norm1", inputs, 1, outlier);
    add_linear(prefix + ".self_attn.linear_q_k_v", 3 * width, inputs, qkv, qkv, outlier);
    add(prefix + ".self_attn.fsmn_block.weight", {kTaps, width}, {0.1F});
    add_linear(prefix + ".self_attn.linear_out", width, width, constant(kBranch), constant(large),
               1);
    add_norm(prefix + ".norm2", width, 1, outlier);
    add_linear(prefix + ".feed_forward.w_1", 4 * width, width, up, up, outlier);
    add_linear(prefix + ".feed_forward.w_2", width, 4 * width, constant(kBranch), constant(large),
               outlier);
  }

  // Logits have unit variance. The blank's is a constant that the best of the others beats in
  // about three rows of ten, which makes five tokens a second.
  void add_head() {
    const int size = recipe_.vocabulary;
    const auto silence_blank = [](int64_t id, std::span<float> row) {
      if (id == 0) std::ranges::fill(row, 0.0F);
    };
    add("ctc.ctc_lo.weight", {size, recipe_.width},
        {1 / std::sqrt(static_cast<float>(recipe_.width)), 0, silence_blank}, recipe_.type);
    std::vector<float> bias(size);
    bias[0] = static_cast<float>(std::round(100 * (std::sqrt(2 * std::log(size)) - 0.29)) / 100);
    file_.add(fixed_tensor("ctc.ctc_lo.bias", bias));
  }

  SenseVoiceRecipe recipe_;
  GgufWriter file_;
};

}  // namespace

void write_sensevoice(const Path& file, const SenseVoiceRecipe& recipe) {
  SenseVoiceWriter(recipe).write(file);
}

}  // namespace harken::seed
