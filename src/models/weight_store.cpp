#include "models/weight_store.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "base/aligned.h"
#include "base/wide_vectors.h"

namespace harken {
namespace {

std::vector<float> norm_powers(const DenseVectors& vectors) {
  std::vector<float> powers(vectors.norm_gain.size());
  std::ranges::transform(vectors.norm_gain, vectors.norm_bias, powers.begin(),
                         [](float gain, float bias) { return gain * gain + bias * bias; });
  return powers;
}

// Multiplies the columns by their balancing factors, and returns those for the input's side.
std::vector<float> balance(WeightRows& weights, const std::vector<float>& input_powers) {
  std::vector<float> factors = balancing_factors(weights, input_powers);
  weights.read = [read = weights.read, factors](int output, std::span<float> row) {
    read(output, row);
    with_wide_vectors([row, by = factors.data()] {
      for (size_t i = 0; i < row.size(); ++i) row[i] *= by[i];
    });
  };
  return factors;
}

// The mean square of a row's product with independent inputs. Its length is a multiple of 32.
float output_power(std::span<const float> row, std::span<const float> input_powers) {
  return with_wide_vectors([=] {
    std::array<float, 32> sums = {};
    for (size_t first = 0; first < row.size(); first += sums.size()) {
#pragma GCC unroll 1
      for (size_t i = 0; i < sums.size(); ++i) {
        sums[i] += row[first + i] * row[first + i] * input_powers[first + i];
      }
    }
    return std::reduce(sums.begin(), sums.end());
  });
}

void divide(std::vector<float>& values, const std::vector<float>& divisors) {
  std::ranges::transform(values, divisors, values.begin(), std::divides());
}

}  // namespace

void DenseSource::append(const TensorSet& tensors, const std::string& name, int outputs, int inputs,
                         bool has_bias) {
  const Tensor tensor = tensors.get(name + ".weight", {outputs, inputs});
  const auto read = [earlier = weights, tensor](int output, std::span<float> row) {
    if (output < earlier.outputs) return earlier.read(output, row);
    output -= earlier.outputs;
    tensor.read(static_cast<int64_t>(output) * row.size(), row);
  };
  if (has_bias) {
    const std::vector<float> bias = tensors.get(name + ".bias", {outputs}).floats();
    vectors.bias.insert(vectors.bias.end(), bias.begin(), bias.end());
  }
  origins.push_back(tensor);
  weights = {weights.outputs + outputs, inputs, read};
  vectors.bias.resize(weights.outputs);
}

void DenseSource::set_norm(const TensorSet& tensors, const std::string& name) {
  vectors.norm_gain = tensors.get(name + ".weight", {weights.inputs}).floats();
  vectors.norm_bias = tensors.get(name + ".bias", {weights.inputs}).floats();
}

std::vector<float> DenseSource::floats() const {
  const size_t inputs = weights.inputs;
  std::vector<float> values(weights.outputs * inputs);
  for (int output = 0; output < weights.outputs; ++output) {
    weights.read(output, std::span(values).subspan(output * inputs, inputs));
  }
  evict();
  return values;
}

void DenseSource::evict() const {
  for (const Tensor& tensor : origins) tensor.file->evict(tensor.bytes);
}

Int8Dense round_to_int8(DenseSource source, std::shared_ptr<void> memory) {
  DenseVectors& vectors = source.vectors;
  if (!vectors.norm_gain.empty()) {
    const std::vector<float> factors = balance(source.weights, norm_powers(vectors));
    divide(vectors.norm_gain, factors);
    divide(vectors.norm_bias, factors);
  }
  Int8Dense dense = {quantize(source.weights, std::move(memory)), std::move(vectors)};
  source.evict();
  return dense;
}

void balance_across_relu(DenseSource& up, DenseSource& down) {
  const std::vector<float> input_powers = norm_powers(up.vectors);
  std::vector<float> hidden_powers = up.vectors.bias;
  std::vector<float> row(up.weights.inputs);
  for (int output = 0; output < up.weights.outputs; ++output) {
    up.weights.read(output, row);
    hidden_powers[output] =
        hidden_powers[output] * hidden_powers[output] + output_power(row, input_powers);
  }
  const std::vector<float> factors = balance(down.weights, hidden_powers);
  divide(up.vectors.bias, factors);
  up.weights.read = [read = up.weights.read, factors](int output, std::span<float> out) {
    read(output, out);
    with_wide_vectors([out, inverse = 1 / factors[output]] {
      for (float& weight : out) weight *= inverse;
    });
  };
}

Dense WeightStore::dense(const DenseSource& source, Precision precision) {
  return keep(
      ops_.load_linear(source.floats(), source.weights.outputs, source.vectors.bias, precision),
      source.vectors);
}

Dense WeightStore::dense(const Int8Dense& source) {
  return keep(ops_.load_linear(source.weights, source.vectors.bias), source.vectors);
}

Norm WeightStore::norm(const TensorSet& tensors, const std::string& name, int width) {
  return {array<float>(tensors.get(name + ".weight", {width}).floats()),
          array<float>(tensors.get(name + ".bias", {width}).floats()), norm_epsilon_};
}

Matrix WeightStore::table(std::span<const float> values, int rows) {
  const int columns = static_cast<int>(values.size() / rows);
  return {copy(std::as_bytes(values)), rows, columns, columns};
}

Dense WeightStore::keep(std::unique_ptr<Linear> linear, const DenseVectors& vectors) {
  linears_.push_back(std::move(linear));
  return {linears_.back().get(),
          {array<float>(vectors.norm_gain), array<float>(vectors.norm_bias), norm_epsilon_}};
}

// Hundreds of small vectors share a few blocks, since a GPU allocates slowly and coarsely.
void* WeightStore::copy(std::span<const std::byte> bytes) {
  constexpr size_t kBlock = 2 << 20;
  if (bytes.empty()) return nullptr;
  const size_t size = round_up(bytes.size(), kBufferAlignment);
  if (block_used_ + size > block_size_) {
    blocks_.push_back(ops_.allocate(std::max(size, kBlock)));
    block_size_ = std::max(size, kBlock);
    block_used_ = 0;
  }
  void* address = static_cast<std::byte*>(blocks_.back().get()) + block_used_;
  block_used_ += size;
  ops_.upload(address, bytes);
  return address;
}

}  // namespace harken
