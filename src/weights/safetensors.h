// Reading and writing safetensors files.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "weights/tensor.h"

namespace harken {

using Metadata = std::map<std::string, std::string>;

// An object, of a bounded size. Throws kBadModel, naming `path`.
nlohmann::json parse_json(std::string_view text, const Path& path);
// One of the JSON files of a model's folder. Throws kFile or kBadModel.
nlohmann::json read_json(const Path& path);

// Whether the bytes open as a safetensors file does.
bool looks_like_safetensors(std::string_view bytes);

// Adds the file's tensors and returns its metadata. Throws kFile or kBadModel.
Metadata read_safetensors(const Path& path, TensorSet& tensors);

// The files that hold a hub folder's weights: model.safetensors, or the shards that its index
// names.
std::vector<Path> safetensors_files(const Path& folder);

// A tensor to write. Its bytes are made when their turn comes, so that few are in memory at once.
struct PendingTensor {
  std::string name;
  TensorType type;
  Shape shape;
  std::function<void(AtomicFile&)> write;
};

// The data starts at a multiple of 64 bytes, and is in the given order.
void write_safetensors(const Path& path, const Metadata& metadata,
                       const std::vector<PendingTensor>& tensors);

}  // namespace harken
