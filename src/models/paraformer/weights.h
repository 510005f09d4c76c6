// Paraformer's weights: read and rounded on the host, then handed to a device.
#pragma once

#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "models/sanm_encoder.h"

namespace harken {

inline constexpr int kPredictorTaps = 3;

// On the host, a Product is a GgufDense, and on the device a Dense. Each holds the norm before it.
template <class Product>
struct ParaformerFeedForward {
  Product up;
  Product down;
};

template <class Product>
struct ParaformerAttention {
  Product query;
  Product keys_and_values;  // whose norm is the encoder's last
  Product out;
};

// All that can be made of the file without a device.
struct ParaformerSource {
  // Throws kBadModel.
  ParaformerSource(const Gguf& file, Precision precision, ThreadPool& pool);

  struct Layer {
    ParaformerFeedForward<GgufDense> feed_forward;
    ParaformerAttention<GgufDense> attention;
  };

  Arena arena;
  SanmEncoderSource encoder;
  SanmShape decoder_shape;
  std::vector<std::string> pieces;
  float tail_weight;
  std::vector<Layer> layers;
  ParaformerFeedForward<GgufDense> last;
  GgufDense head;
};

struct ParaformerWeights {
  ParaformerWeights(Ops& ops, const ParaformerSource& source);

  struct Layer {
    ParaformerFeedForward<Dense> feed_forward;
    Norm memory_norm;
    Memory memory;
    ParaformerAttention<Dense> attention;
  };

  WeightStore store;
  SanmEncoder encoder;
  Norm encoder_norm;
  Dense convolution;  // the predictor's, over kPredictorTaps rows side by side
  Dense weigh;
  float tail_weight;
  SanmShape decoder_shape;
  std::vector<Layer> layers;
  ParaformerFeedForward<Dense> last;
  Dense head;
  std::vector<std::string> pieces;
};

}  // namespace harken
