// What each model name stands for on the hub.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace harken {

struct ModelSource {
  std::string name;
  std::string description;
  std::string licence;
  std::string repository;  // OWNER/NAME
  std::string revision = "main";
  std::string weights;  // a GGUF file, which is the whole model, or a Whisper folder's largest file
  uint64_t bytes = 0;   // of `weights`; 0 if only the hub knows
  std::string sha256;   // of `weights`; if given, the hub's file must match it and `bytes`

  bool is_gguf() const { return weights.ends_with(".gguf"); }
};

const std::vector<ModelSource>& catalogue();

// Nothing for what is no model name. A catalogue model's OWNER/NAME gives that model.
std::optional<ModelSource> model_source(std::string_view name);

// Whether `name` can be one step of a URL or a path as it stands, and so leads nowhere else.
bool is_plain_name(std::string_view name);

}  // namespace harken
