#include "seed/gguf_writer.h"

#include "base/numeric.h"

namespace harken::seed {
namespace {

constexpr uint64_t kAlignment = 32;

template <class T>
void put(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void put_text(std::string& bytes, std::string_view text) {
  put<uint64_t>(bytes, text.size());
  bytes += text;
}

GgufTensorType gguf_type(TensorType type) {
  if (type == TensorType::kQ8_0) return GgufTensorType::kQ8_0;
  if (type == TensorType::kBF16) return GgufTensorType::kBF16;
  return type == TensorType::kF16 ? GgufTensorType::kF16 : GgufTensorType::kF32;
}

uint64_t size_of(const PendingTensor& tensor) {
  return byte_count(tensor.type, tensor.shape).value();
}

std::string padding(uint64_t size) { return std::string(round_up(size, kAlignment) - size, '\0'); }

}  // namespace

void GgufWriter::begin_value(const std::string& key, GgufValueType type) {
  ++value_count_;
  put_text(values_, key);
  put(values_, type);
}

void GgufWriter::set(const std::string& key, uint32_t value) {
  begin_value(key, GgufValueType::kU32);
  put(values_, value);
}

void GgufWriter::set_real(const std::string& key, float value) {
  begin_value(key, GgufValueType::kF32);
  put(values_, value);
}

void GgufWriter::set(const std::string& key, std::string_view value) {
  begin_value(key, GgufValueType::kString);
  put_text(values_, value);
}

void GgufWriter::set(const std::string& key, const std::vector<int32_t>& values) {
  begin_value(key, GgufValueType::kArray);
  put(values_, GgufValueType::kI32);
  put<uint64_t>(values_, values.size());
  for (const int32_t value : values) put(values_, value);
}

void GgufWriter::set(const std::string& key, const std::vector<std::string>& values) {
  begin_value(key, GgufValueType::kArray);
  put(values_, GgufValueType::kString);
  put<uint64_t>(values_, values.size());
  for (const std::string& value : values) put_text(values_, value);
}

void GgufWriter::write(const Path& path) const {
  std::string header(kGgufMagic);
  put<uint32_t>(header, 3);
  put<uint64_t>(header, tensors_.size());
  put(header, value_count_);
  header += values_;
  uint64_t offset = 0;
  for (const PendingTensor& tensor : tensors_) {
    put_text(header, tensor.name);
    put(header, static_cast<uint32_t>(tensor.shape.size()));
    for (auto axis = tensor.shape.rbegin(); axis != tensor.shape.rend(); ++axis) put(header, *axis);
    put(header, gguf_type(tensor.type));
    put(header, offset);
    offset += round_up(size_of(tensor), kAlignment);
  }

  AtomicFile file(path);
  file.write(header + padding(header.size()));
  for (const PendingTensor& tensor : tensors_) {
    tensor.write(file);
    file.write(padding(size_of(tensor)));
  }
  file.commit();
}

}  // namespace harken::seed
