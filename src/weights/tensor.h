// Tensors in mapped files, whatever the format.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "base/files.h"

namespace harken {

enum class TensorType { kF32, kF16, kBF16, kQ8_0, kI8, kI32 };

// GGUF's 8-bit type: each value is `scale` times its integer.
struct Q8Block {
  static constexpr int kSize = 32;
  uint16_t scale;  // f16
  int8_t values[kSize];
};

using Shape = std::vector<int64_t>;  // the slowest axis first

int64_t element_count(const Shape& shape);

// Nothing for a shape that is absurd, or that the type cannot hold.
std::optional<uint64_t> byte_count(TensorType type, const Shape& shape);

struct Tensor {
  TensorType type;
  Shape shape;
  std::span<const std::byte> bytes;
  std::shared_ptr<const MappedFile> file;

  // Converts elements from `first` on. Of a Q8_0 tensor, only whole blocks can be read.
  void read(int64_t first, std::span<float> values) const;
  std::vector<float> floats() const;
};

// Short and in printable ASCII, whatever the bytes are.
std::string excerpt(std::string_view bytes);

// Throws kBadModel. A part that is a string or a view may come from the file, so it is excerpted.
template <class... Parts>
[[noreturn]] void refuse_model(const Path& path, const Parts&... parts) {
  const auto shown = []<class Part>(const Part& part) {
    if constexpr (std::is_class_v<Part>) {
      return excerpt(part);
    } else {
      return part;
    }
  };
  fail(ErrorCode::kBadModel, "cannot load ", in_quotes(path), ": ", shown(parts)...);
}

inline constexpr const char* kTruncatedRemedy = "It looks truncated; download it again.";
inline constexpr const char* kDamagedRemedy = "It looks damaged; download it again.";

// The tensors of one model, by name. Every failure names the model and the tensor.
class TensorSet {
 public:
  explicit TensorSet(Path source) : source_(std::move(source)) {}

  // Checks that the tensor lies within `file`, which was mapped from `path`, and shares no bytes
  // with another. So a small file cannot stand for a huge model.
  void add(const std::string& name, TensorType type, const Shape& shape,
           const std::shared_ptr<const MappedFile>& file, const Path& path, uint64_t offset);

  const Path& source() const { return source_; }
  bool contains(const std::string& name) const { return tensors_.contains(name); }
  const Tensor& get(const std::string& name) const;
  // A tensor of real numbers, in any of their types.
  const Tensor& get(const std::string& name, const Shape& shape) const;
  const Tensor& get(const std::string& name, const Shape& shape, TensorType type) const;

 private:
  const Tensor& shaped(const std::string& name, const Shape& shape) const;

  Path source_;
  std::map<std::string, Tensor> tensors_;
  std::map<const std::byte*, const std::byte*> starts_by_end_;
};

}  // namespace harken
