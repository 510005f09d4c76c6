#include "weights/gguf.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/numeric.h"

namespace harken {
namespace {

// Far above any speech model, and low enough that a false count costs little memory.
constexpr uint64_t kMostEntries = 1 << 16;
constexpr uint64_t kMostElements = 1 << 21;  // of all arrays together
constexpr uint64_t kLongestName = 1 << 10;
constexpr uint32_t kMostAxes = 4;

class Cursor {
 public:
  Cursor(std::string_view bytes, const Path& path) : bytes_(bytes), path_(path) {}

  uint64_t offset() const { return offset_; }

  std::string_view take(uint64_t count) {
    if (count > bytes_.size() - offset_) {
      refuse_model(path_, "its header runs past the end of the file, which has ", bytes_.size(),
                   " bytes. ", kTruncatedRemedy);
    }
    offset_ += count;
    return bytes_.substr(offset_ - count, count);
  }

  template <class T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    return value;
  }

  std::string_view string() { return take(read<uint64_t>()); }

  std::string name() { return std::string(take(count("bytes in a name", kLongestName))); }

  uint64_t count(const char* what, uint64_t most) {
    const auto claimed = read<uint64_t>();
    if (claimed > most) {
      refuse_model(path_, "it claims ", claimed, " ", what, ", and the limit is ", most, ". ",
                   kDamagedRemedy);
    }
    return claimed;
  }

  Gguf::Value value() {
    const auto type = read<GgufValueType>();
    if (type == GgufValueType::kString) return string();
    if (type != GgufValueType::kArray) return number(type);

    const auto element_type = read<GgufValueType>();
    const uint64_t size = count("elements in an array", kMostElements - elements_);
    elements_ += size;
    if (element_type != GgufValueType::kString) {
      std::vector<double> numbers;
      while (numbers.size() < size) numbers.push_back(number(element_type));
      return numbers;
    }
    std::vector<std::string_view> strings;
    while (strings.size() < size) strings.push_back(string());
    return strings;
  }

 private:
  double number(GgufValueType type) {
    switch (type) {
      case GgufValueType::kBool:
      case GgufValueType::kU8:
        return read<uint8_t>();
      case GgufValueType::kI8:
        return read<int8_t>();
      case GgufValueType::kU16:
        return read<uint16_t>();
      case GgufValueType::kI16:
        return read<int16_t>();
      case GgufValueType::kU32:
        return read<uint32_t>();
      case GgufValueType::kI32:
        return read<int32_t>();
      case GgufValueType::kU64:
        return static_cast<double>(read<uint64_t>());
      case GgufValueType::kI64:
        return static_cast<double>(read<int64_t>());
      case GgufValueType::kF32:
        return read<float>();
      case GgufValueType::kF64:
        return read<double>();
      default:
        refuse_model(path_, "its header has a value of the unknown type ",
                     static_cast<uint32_t>(type), ". ", kDamagedRemedy);
    }
  }

  std::string_view bytes_;
  const Path& path_;
  uint64_t offset_ = 0;
  uint64_t elements_ = 0;
};

template <class Limit>
[[noreturn]] void refuse_setting(const Path& path, const std::string& key, double given,
                                 Limit least, Limit most) {
  refuse_model(path, "its setting \"", key, "\" is ", given, ", and Harken runs ", least, " to ",
               most, ". Use the model as it was published.");
}

struct TensorEntry {
  std::string name;
  Shape shape;
  TensorType type;
  uint64_t offset;
};

TensorType tensor_type(GgufTensorType type, const std::string& name, const Path& path) {
  switch (type) {
    case GgufTensorType::kF32:
      return TensorType::kF32;
    case GgufTensorType::kF16:
      return TensorType::kF16;
    case GgufTensorType::kQ8_0:
      return TensorType::kQ8_0;
    case GgufTensorType::kBF16:
      return TensorType::kBF16;
  }
  refuse_model(path, "tensor \"", name, "\" has GGUF type ", static_cast<uint32_t>(type),
               ", which Harken does not run. Use the model's f32, f16 or q8 file.");
}

TensorEntry read_entry(Cursor& cursor, const Path& path) {
  TensorEntry entry{.name = cursor.name()};
  const auto axes = cursor.read<uint32_t>();
  if (axes > kMostAxes) {
    refuse_model(path, "tensor \"", entry.name, "\" claims ", axes, " axes. ", kDamagedRemedy);
  }
  for (uint32_t i = 0; i < axes; ++i) entry.shape.push_back(cursor.read<int64_t>());
  std::reverse(entry.shape.begin(), entry.shape.end());
  entry.type = tensor_type(cursor.read<GgufTensorType>(), entry.name, path);
  entry.offset = cursor.read<uint64_t>();
  return entry;
}

}  // namespace

Gguf::Gguf(const Path& path, void (*check_settings)(const Gguf&))
    : file_(std::make_shared<MappedFile>(path)), tensors_(path) {
  if (!file_->text().starts_with(kGgufMagic)) {
    refuse_model(path, "it is not a GGUF file. `harken models` lists the models that work.");
  }
  Cursor cursor(file_->text(), path);
  cursor.take(kGgufMagic.size());
  if (const auto version = cursor.read<uint32_t>(); version != 2 && version != 3) {
    refuse_model(path, "it has GGUF version ", version, ", and Harken reads versions 2 and 3. ",
                 "Use the model as it was published.");
  }
  const uint64_t tensor_count = cursor.count("tensors", kMostEntries);
  const uint64_t value_count = cursor.count("settings", kMostEntries);
  for (uint64_t i = 0; i < value_count; ++i) {
    const std::string key = cursor.name();
    values_[key] = cursor.value();
  }
  if (check_settings != nullptr) check_settings(*this);
  std::vector<TensorEntry> entries;
  while (entries.size() < tensor_count) entries.push_back(read_entry(cursor, path));

  const uint64_t alignment =
      contains("general.alignment") ? integer("general.alignment", 1, 1 << 20) : 32;
  const uint64_t data_start = round_up(cursor.offset(), alignment);
  for (const TensorEntry& entry : entries) {
    if (entry.offset % alignment != 0 || data_start + entry.offset < data_start) {
      refuse_model(path, "tensor \"", entry.name, "\" is at offset ", entry.offset,
                   ", which is misaligned or beyond any file. ", kDamagedRemedy);
    }
    tensors_.add(entry.name, entry.type, entry.shape, file_, path, data_start + entry.offset);
  }
}

template <class T>
const T& Gguf::value(const std::string& key) const {
  const auto entry = values_.find(key);
  if (entry == values_.end() || !std::holds_alternative<T>(entry->second)) {
    refuse_model(path(), "its setting \"", key, "\" is missing or of the wrong type. ",
                 "Use the model as FunASR publishes it; `harken models` lists those that work.");
  }
  return std::get<T>(entry->second);
}

int Gguf::integer(const std::string& key, int least, int most) const {
  const double given = value<double>(key);
  if (!(given >= least && given <= most) || given != std::floor(given)) {
    refuse_setting(path(), key, given, least, most);
  }
  return static_cast<int>(given);
}

double Gguf::number(const std::string& key, double least, double most) const {
  const double given = value<double>(key);
  if (!(given >= least && given <= most)) refuse_setting(path(), key, given, least, most);
  return given;
}

const std::vector<double>& Gguf::numbers(const std::string& key) const {
  return value<std::vector<double>>(key);
}

std::string_view Gguf::text(const std::string& key) const { return value<std::string_view>(key); }

const std::vector<std::string_view>& Gguf::texts(const std::string& key) const {
  return value<std::vector<std::string_view>>(key);
}

}  // namespace harken
