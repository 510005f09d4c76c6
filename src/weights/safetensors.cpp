#include "weights/safetensors.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "base/json.h"
#include "base/numeric.h"

namespace harken {
namespace {

using Json = nlohmann::json;
using HeaderSize = uint64_t;

// Whisper's largest, tokenizer.json, has 3 MB. A value may take 100 bytes in a tree.
constexpr size_t kLongestJson = 32 << 20;
constexpr size_t kMostJsonValues = 1000000;
constexpr size_t kMostShards = 1000;
constexpr const char* kMetadataKey = "__metadata__";

struct NamedType {
  const char* name;
  TensorType type;
};
constexpr NamedType kTypes[] = {{"F32", TensorType::kF32},
                                {"F16", TensorType::kF16},
                                {"BF16", TensorType::kBF16},
                                {"I8", TensorType::kI8},
                                {"I32", TensorType::kI32}};

TensorType parse_type(const std::string& type, const std::string& tensor, const Path& path) {
  for (const NamedType& known : kTypes) {
    if (type == known.name) return known.type;
  }
  refuse_model(path, "tensor \"", tensor, "\" has the type ", type,
               ", which Harken does not run. Save the model as F32, F16 or BF16.");
}

bool is_file_name(std::string_view name) {
  constexpr size_t kLongest = 255;
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7F; };
  if (name.empty() || name.size() > kLongest || std::ranges::any_of(name, is_control)) return false;
  const Path path = path_from_utf8(name);
  return path == path.filename();
}

}  // namespace

Json parse_json(std::string_view text, const Path& path) {
  if (text.size() > kLongestJson) {
    refuse_model(path, "it has ", text.size(), " bytes of JSON, and the limit is ", kLongestJson,
                 ". ", kDamagedRemedy);
  }
  if (has_more_values(text, kMostJsonValues)) {
    refuse_model(path, "it has over ", kMostJsonValues, " JSON values. ", kDamagedRemedy);
  }
  Json json = Json::parse(text, nullptr, false);
  if (!json.is_object()) refuse_model(path, "it is not valid JSON. ", kDamagedRemedy);
  return json;
}

Json read_json(const Path& path) { return parse_json(MappedFile(path).text(), path); }

bool looks_like_safetensors(std::string_view bytes) {
  return bytes.size() > sizeof(HeaderSize) && bytes[sizeof(HeaderSize)] == '{';
}

Metadata read_safetensors(const Path& path, TensorSet& tensors) try {
  const auto file = std::make_shared<const MappedFile>(path);
  if (!looks_like_safetensors(file->text())) {
    refuse_model(path, "it is not a safetensors file. If it came from git, fetch it with git-lfs; ",
                 "otherwise download it again.");
  }
  HeaderSize header_size = 0;
  std::memcpy(&header_size, file->bytes().data(), sizeof header_size);
  if (header_size > file->bytes().size() - sizeof header_size) {
    refuse_model(path, "its header runs past the end of the file. ", kTruncatedRemedy);
  }
  const Json header = parse_json(file->text().substr(sizeof header_size, header_size), path);
  const uint64_t data_start = sizeof header_size + header_size;

  for (const auto& [name, entry] : header.items()) {
    if (name == kMetadataKey) continue;
    const auto begin = whole_number<uint64_t>(entry.at("data_offsets").at(0));
    const auto end = whole_number<uint64_t>(entry.at("data_offsets").at(1));
    const TensorType type = parse_type(entry.at("dtype"), name, path);
    const Shape shape = whole_numbers<int64_t>(entry.at("shape"));
    if (begin > end || byte_count(type, shape) != end - begin) {
      refuse_model(path, "the offsets of tensor \"", name, "\" do not fit its shape. ",
                   kDamagedRemedy);
    }
    tensors.add(name, type, shape, file, path, data_start + begin);
  }
  const auto metadata = header.find(kMetadataKey);
  return metadata == header.end() || metadata->is_null() ? Metadata() : metadata->get<Metadata>();
} catch (const Json::exception& error) {
  refuse_model(path, "its header is malformed (", error.what(), "). ", kDamagedRemedy);
}

std::vector<Path> safetensors_files(const Path& folder) {
  const Path single = folder / "model.safetensors";
  const Path index = folder / "model.safetensors.index.json";
  if (path_exists(single)) return {single};
  if (!path_exists(index)) {
    refuse_model(folder, "it has no model.safetensors. Save the model in that format, as ",
                 "transformers' save_pretrained() does.");
  }
  std::set<Path> shards;
  const Json json = read_json(index);
  const auto map = json.find("weight_map");
  if (map == json.end()) refuse_model(index, "it has no weight_map. ", kDamagedRemedy);
  for (const Json& shard : *map) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : "";
    if (!is_file_name(name)) {
      refuse_model(index, "it names a shard that is not a file beside it. ", kDamagedRemedy);
    }
    shards.insert(folder / path_from_utf8(name));
    if (shards.size() > kMostShards) {
      refuse_model(index, "it names over ", kMostShards, " shards. ", kDamagedRemedy);
    }
  }
  return {shards.begin(), shards.end()};
}

void write_safetensors(const Path& path, const Metadata& metadata,
                       const std::vector<PendingTensor>& tensors) {
  Json header = {{kMetadataKey, metadata}};
  uint64_t offset = 0;
  for (const PendingTensor& tensor : tensors) {
    const uint64_t end = offset + byte_count(tensor.type, tensor.shape).value();
    header[tensor.name] = {
        {"dtype", std::ranges::find(kTypes, tensor.type, &NamedType::type)->name},
        {"shape", tensor.shape},
        {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  const HeaderSize size =
      round_up<size_t>(sizeof(HeaderSize) + text.size(), 64) - sizeof(HeaderSize);
  text.resize(size, ' ');

  AtomicFile file(path);
  file.write(std::as_bytes(std::span(&size, 1)));
  file.write(text);
  for (const PendingTensor& tensor : tensors) tensor.write(file);
  file.commit();
}

}  // namespace harken
