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
  // `check_settings` sees the file before its tensors are read, and may throw a better reason.
  explicit Gguf(const Path& path, void (*check_settings)(const Gguf&) = nullptr);

  const Path& path() const { return tensors_.source(); }
  const TensorSet& tensors() const { return tensors_; }

  // These throw kBadModel for a key that is missing, of another type or out of range.
  int integer(const std::string& key, int least, int most) const;
  double number(const std::string& key, double least, double most) const;
  const std::vector<double>& numbers(const std::string& key) const;
  std::string_view text(const std::string& key) const;
  const std::vector<std::string_view>& texts(const std::string& key) const;

  bool contains(const std::string& key) const { return values_.contains(key); }

  using Value =
      std::variant<double, std::vector<double>, std::string_view, std::vector<std::string_view>>;

 private:
  template <class T>
  const T& value(const std::string& key) const;

  std::shared_ptr<const MappedFile> file_;
  std::map<std::string, Value> values_;
  TensorSet tensors_;
};

}  // namespace harken
