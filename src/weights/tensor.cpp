#include "weights/tensor.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <numeric>

#include "base/numeric.h"
#include "base/wide_vectors.h"

namespace harken {
namespace {

static_assert(std::endian::native == std::endian::little, "model files are little-endian");

std::string describe(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) text += concat(text.empty() ? "" : ", ", size);
  return "[" + text + "]";
}

// Files do not promise that their tensors are aligned.
template <class T>
T element(std::span<const std::byte> bytes, size_t index) {
  T value;
  std::memcpy(&value, bytes.data() + index * sizeof(T), sizeof(T));
  return value;
}

template <class T, class Convert>
void convert(std::span<const std::byte> bytes, size_t first, std::span<float> values, Convert to) {
  with_wide_vectors([=] {
    for (size_t i = 0; i < values.size(); ++i) values[i] = to(element<T>(bytes, first + i));
  });
}

void convert_q8(const std::byte* __restrict blocks, float* __restrict values, size_t count) {
  for (; count > 0; count -= Q8Block::kSize) {
    // The processor's own fetching stops at each small page of a mapped file.
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(blocks) + 2048));
    const float scale = f16_to_float(element<uint16_t>({blocks, sizeof(Q8Block)}, 0));
    const auto* steps = reinterpret_cast<const int8_t*>(blocks + offsetof(Q8Block, values));
#pragma GCC unroll 1  // GCC would unroll it first, and then not see the vectors
    for (int i = 0; i < Q8Block::kSize; ++i) values[i] = scale * static_cast<float>(steps[i]);
    blocks += sizeof(Q8Block);
    values += Q8Block::kSize;
  }
}

}  // namespace

std::string excerpt(std::string_view bytes) {
  constexpr size_t kLongest = 100;
  std::string text(bytes.substr(0, kLongest));
  std::ranges::replace_if(
      text, [](char c) { return c < ' ' || c > '~'; }, '?');
  return bytes.size() > kLongest ? text + "..." : text;
}

int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

std::optional<uint64_t> byte_count(TensorType type, const Shape& shape) {
  constexpr int64_t kMostElements = int64_t{1} << 40;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || (size > 0 && count > kMostElements / size)) return std::nullopt;
    count *= size;
  }
  switch (type) {
    case TensorType::kF32:
    case TensorType::kI32:
      return count * 4;
    case TensorType::kF16:
    case TensorType::kBF16:
      return count * 2;
    case TensorType::kI8:
      return count;
    case TensorType::kQ8_0:
      if (shape.empty() || shape.back() % Q8Block::kSize != 0) break;
      return count / Q8Block::kSize * sizeof(Q8Block);
  }
  return std::nullopt;
}

void Tensor::read(int64_t first, std::span<float> values) const {
  const auto cast = [](auto value) { return static_cast<float>(value); };
  switch (type) {
    case TensorType::kF32:
      return convert<float>(bytes, first, values, cast);
    case TensorType::kI32:
      return convert<int32_t>(bytes, first, values, cast);
    case TensorType::kI8:
      return convert<int8_t>(bytes, first, values, cast);
    case TensorType::kF16:
      return convert<uint16_t>(bytes, first, values, [](uint16_t v) { return f16_to_float(v); });
    case TensorType::kBF16:
      return convert<uint16_t>(bytes, first, values, [](uint16_t v) { return bf16_to_float(v); });
    case TensorType::kQ8_0:
      return with_wide_vectors([blocks = bytes.data() + first / Q8Block::kSize * sizeof(Q8Block),
                                values] { convert_q8(blocks, values.data(), values.size()); });
  }
}

std::vector<float> Tensor::floats() const {
  std::vector<float> values(element_count(shape));
  read(0, values);
  return values;
}

void TensorSet::add(const std::string& name, TensorType type, const Shape& shape,
                    const std::shared_ptr<const MappedFile>& file, const Path& path,
                    uint64_t offset) {
  const std::optional<uint64_t> size = byte_count(type, shape);
  if (!size) {
    refuse_model(path, "tensor \"", name, "\" has the impossible shape ", describe(shape), ". ",
                 kDamagedRemedy);
  }
  const size_t file_size = file->bytes().size();
  if (offset > file_size || *size > file_size - offset) {
    refuse_model(path, "tensor \"", name, "\" needs ", *size, " bytes from byte ", offset,
                 ", but the file has ", file_size, " bytes. ", kTruncatedRemedy);
  }
  const std::span<const std::byte> bytes = file->bytes().subspan(offset, *size);
  if (!bytes.empty()) {
    const std::byte* end = bytes.data() + bytes.size();
    const auto next = starts_by_end_.upper_bound(bytes.data());
    if (next != starts_by_end_.end() && std::less()(next->second, end)) {
      refuse_model(path, "tensor \"", name, "\" lies within another. ", kDamagedRemedy);
    }
    starts_by_end_.emplace(end, bytes.data());
  }
  if (!tensors_.emplace(name, Tensor{type, shape, bytes, file}).second) {
    refuse_model(path, "it holds tensor \"", name, "\" twice. ", kDamagedRemedy);
  }
}

const Tensor& TensorSet::get(const std::string& name) const {
  const auto entry = tensors_.find(name);
  if (entry == tensors_.end()) {
    refuse_model(source_, "it has no tensor \"", name,
                 "\". Use the model as it was published; `harken models` lists those that work.");
  }
  return entry->second;
}

const Tensor& TensorSet::shaped(const std::string& name, const Shape& shape) const {
  const Tensor& tensor = get(name);
  if (tensor.shape != shape) {
    refuse_model(source_, "tensor \"", name, "\" has the shape ", describe(tensor.shape),
                 ", but the model's settings call for ", describe(shape), ". ", kDamagedRemedy);
  }
  return tensor;
}

const Tensor& TensorSet::get(const std::string& name, const Shape& shape) const {
  const Tensor& tensor = shaped(name, shape);
  if (tensor.type == TensorType::kI8 || tensor.type == TensorType::kI32) {
    refuse_model(source_, "tensor \"", name,
                 "\" holds integers. Use the model from before it was quantised.");
  }
  return tensor;
}

const Tensor& TensorSet::get(const std::string& name, const Shape& shape, TensorType type) const {
  const Tensor& tensor = shaped(name, shape);
  if (tensor.type != type) {
    refuse_model(source_, "tensor \"", name, "\" has the wrong type. ", kDamagedRemedy);
  }
  return tensor;
}

}  // namespace harken
