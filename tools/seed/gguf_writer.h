// Writing GGUF files, version 3.
#pragma once

#include <string>
#include <vector>

#include "weights/gguf.h"
#include "weights/safetensors.h"

namespace harken::seed {

class GgufWriter {
 public:
  void set(const std::string& key, uint32_t value);
  void set_real(const std::string& key, float value);
  void set(const std::string& key, std::string_view value);
  void set(const std::string& key, const std::vector<int32_t>& values);
  void set(const std::string& key, const std::vector<std::string>& values);
  void add(PendingTensor tensor) { tensors_.push_back(std::move(tensor)); }

  void write(const Path& path) const;

 private:
  void begin_value(const std::string& key, GgufValueType type);

  std::string values_;
  uint64_t value_count_ = 0;
  std::vector<PendingTensor> tensors_;
};

}  // namespace harken::seed
