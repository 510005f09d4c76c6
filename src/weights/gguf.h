// Reading GGUF files, versions 2 and 3.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "weights/tensor.h"

namespace harken {

inline constexpr std::string_view kGgufMagic = "GGUF";

// The format's own numbers for the types of metadata values and of tensors.
enum class GgufValueType : uint32_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64
};
enum class GgufTensorType : uint32_t { kF32 = 0, kF16 = 1, kQ8_0 = 8, kBF16 = 30 };

class Gguf {
 public:
  // Checks the header, and that every tensor lies within the file. Throws kFile or kBadModel.
  explicit Gguf(const Path& path);

  const Path& path() const { return tensors_.source(); }
  const TensorSet& tensors() const { return tensors_; }

  // These throw kBadModel for a key that is missing, of another type or out of range.
  int integer(const std::string& key, int least, int most) const;
  std::string_view text(const std::string& key) const;
  const std::vector<std::string_view>& texts(const std::string& key) const;

  bool contains(const std::string& key) const { return values_.contains(key); }

  // Arrays of numbers, which no model needs, are std::monostate.
  using Value =
      std::variant<std::monostate, double, std::string_view, std::vector<std::string_view>>;

 private:
  template <class T>
  const T& value(const std::string& key) const;

  std::shared_ptr<const MappedFile> file_;
  std::map<std::string, Value> values_;
  TensorSet tensors_;
};

}  // namespace harken
