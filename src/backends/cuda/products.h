// Linear layers on the card: their packed weights, and the launches that make up a product.
#pragma once

#include "backends/cuda/device.h"
#include "backends/cuda/plans.h"
#include "backends/cuda/staging.h"

namespace harken::cuda {

const Weights& weights_of(const Linear& linear);

// Ops documents the operations of the same names.
class Products {
 public:
  Products(Device& device, Staging& staging) : device_(device), staging_(staging) {}

  std::unique_ptr<Linear> load(const Int8Matrix& matrix, std::span<const float> bias);
  std::unique_ptr<Linear> load(std::span<const float> values, int outputs,
                               std::span<const float> bias, Format format);

  void norm(Matrix out, Matrix in, const Norm& norm);
  // A norm with no gain is none.
  void linear(Matrix out, Matrix in, const Norm& norm, const Weights& weights, Epilogue epilogue);
  void feed_forward(Matrix x, Matrix hidden, const Norm& norm, const Weights& up,
                    Activation activation, const Weights& down);
  // Ops::end_layer() in one launch. False if that does not suit the card or the shapes.
  bool end_layer_at_once(Matrix x, Matrix projected, Matrix context, const LayerEnd& layer);
  void top_tokens(TopTokens* out, Matrix in, const Weights& head, const uint8_t* allowed,
                  int count);

 private:
  std::unique_ptr<Linear> load(Weights weights, std::span<const std::byte> values,
                               std::span<const float> scales, std::span<const float> bias);
  PreparedRows prepare(Matrix in, const Norm& norm, const Weights& weights, bool packs = false);
  void multiply_bytes(const Output& out, Matrix in, const Norm& norm, const Weights& weights);
  void launch(const ResidentPlan& plan, ResidentArguments arguments);
  void launch(TiledInput input, const TiledArguments& arguments);

  Device& device_;
  Staging& staging_;
};

}  // namespace harken::cuda
