// Taking a model's weights from their tensors to a back end, and keeping them there.
#pragma once

#include <memory>
#include <vector>

#include "backends/ops.h"
#include "weights/quantize.h"
#include "weights/tensor.h"

namespace harken {

// The small vectors of a linear layer and of the layer norm before it. Any may be empty.
struct DenseVectors {
  std::vector<float> bias;
  std::vector<float> norm_gain;
  std::vector<float> norm_bias;
};

// A linear layer on the host, with the layer norm that feeds it if there is one.
struct DenseSource {
  WeightRows weights;
  DenseVectors vectors;
  std::vector<Tensor> origins;  // that append() reads

  // Adds the rows of `name`.weight, which must be [outputs, inputs], and `name`.bias or zeros.
  void append(const TensorSet& tensors, const std::string& name, int outputs, int inputs,
              bool has_bias = true);
  void set_norm(const TensorSet& tensors, const std::string& name);
  std::vector<float> floats() const;
  // Once the weights are converted, the file's pages need not stay in memory beside them.
  void evict() const;
};

struct Int8Dense {
  Int8Matrix weights;
  DenseVectors vectors;
};

// Balances the layer against its norm first (see balancing_factors). `memory` is quantize()'s.
Int8Dense round_to_int8(DenseSource source, std::shared_ptr<void> memory = nullptr);

// Balances `down` against `up`, which has a norm. Positive factors pass through a ReLU unchanged.
void balance_across_relu(DenseSource& up, DenseSource& down);

// The same on the device.
struct Dense {
  const Linear* linear = nullptr;
  Norm norm;
};

class WeightStore {
 public:
  explicit WeightStore(Ops& ops, float norm_epsilon = Norm().epsilon)
      : ops_(ops), norm_epsilon_(norm_epsilon) {}

  Dense dense(const DenseSource& source, Precision precision);
  Dense dense(const Int8Dense& source);
  Norm norm(const TensorSet& tensors, const std::string& name, int width);
  Matrix table(std::span<const float> values, int rows);

  template <class T>
  const T* array(std::span<const T> values) {
    return static_cast<const T*>(copy(std::as_bytes(values)));
  }

 private:
  Dense keep(std::unique_ptr<Linear> linear, const DenseVectors& vectors);
  void* copy(std::span<const std::byte> bytes);

  Ops& ops_;
  float norm_epsilon_;
  std::vector<std::unique_ptr<Linear>> linears_;
  std::vector<Buffer> blocks_;
  size_t block_size_ = 0;
  size_t block_used_ = 0;
};

}  // namespace harken
