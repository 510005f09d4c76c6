// The parts that seeded SenseVoices and Paraformers share.
#pragma once

#include <functional>
#include <string>

#include "seed/gguf_writer.h"
#include "seed/models.h"
#include "seed/seeded_tensor.h"

namespace harken::seed {

class SanmWriter : public GgufWriter {
 public:
  static constexpr int kTaps = 11;
  using RowScale = std::function<float(int64_t output)>;

  explicit SanmWriter(const SanmRecipe& recipe) : recipe_(recipe) {}

  static RowScale constant(float value) {
    return [value](int64_t /*output*/) { return value; };
  }

  // Makes a row sum to zero, so that the mean of a ReLU's output does not make all frames alike.
  static void centre(int64_t index, std::span<float> row);

  // The heads and the taps, under settings that begin with `keys`.
  void set_layer_shape(const std::string& keys);
  void add_random(const std::string& name, const Shape& shape, const Distribution& distribution,
                  TensorType type = TensorType::kF32);
  void add_norm(const std::string& name, int width, float scale, float outlier_scale);
  // It has no bias if `bias_scale` is empty.
  void add_linear(const std::string& name, int outputs, int inputs, const RowScale& weight_scale,
                  const RowScale& bias_scale, float outlier_scale);
  // The encoder's first stack.
  void add_encoder();
  void add_layer(const std::string& prefix, int inputs, float strength);

 private:
  SanmRecipe recipe_;
};

}  // namespace harken::seed
