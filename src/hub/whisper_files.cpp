#include "hub/whisper_files.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "hub/catalogue.h"

namespace harken {
namespace {

constexpr char kGenerationConfig[] = "generation_config.json";
constexpr char kTokenizer[] = "tokenizer.json";
constexpr char kVocabulary[] = "vocab.json";
constexpr char kAddedTokens[] = "added_tokens.json";
constexpr char kIndex[] = "model.safetensors.index.json";

// Null if the object lacks `key`.
nlohmann::json read_member(const FileSet& files, const char* name, const char* key) {
  const MappedFile file(files.local_copy(name));
  auto object = nlohmann::json::parse(file.text(), nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) fail(ErrorCode::kBadModel, "its ", name, " is not a JSON object");
  return std::move(object[key]);
}

// Repositories hold other shards too, so only the index can say which belong together.
std::set<std::string> shard_names(const FileSet& files) {
  const nlohmann::json map = read_member(files, kIndex, "weight_map");
  if (!map.is_object() || map.empty()) {
    fail(ErrorCode::kBadModel, "its ", kIndex, " has no weight_map");
  }
  std::set<std::string> names;
  for (const nlohmann::json& shard : map) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : "";
    if (!is_plain_name(name) || !name.ends_with(".safetensors")) {
      fail(ErrorCode::kBadModel, "its ", kIndex,
           " names a shard that is not a .safetensors file in the same folder");
    }
    names.insert(name);
  }
  return names;
}

}  // namespace

void check_whisper_config(const FileSet& files) {
  if (read_member(files, kWhisperConfig, "model_type") != "whisper") {
    fail(ErrorCode::kBadModel, "it is not a Whisper model in the layout of transformers: its ",
         kWhisperConfig, R"( does not say "model_type": "whisper")");
  }
}

std::vector<std::string> whisper_files(const FileSet& files) {
  std::vector<std::string> names;
  const auto take = [&](const std::string& name) {
    const bool present = files.has(name);
    if (present) names.push_back(name);
    return present;
  };

  take(kGenerationConfig);
  if (!take(kWhisperConfig)) fail(ErrorCode::kBadModel, "it has no ", kWhisperConfig);
  if (!take(kTokenizer) && !(take(kVocabulary) && take(kAddedTokens))) {
    fail(ErrorCode::kBadModel, "it has neither ", kTokenizer, " nor ", kVocabulary, " with ",
         kAddedTokens);
  }
  if (take(kWhisperWeights)) return names;
  if (!take(kIndex)) {
    fail(ErrorCode::kBadModel, "it has neither ", kWhisperWeights, " nor ", kIndex,
         ". Harken reads only safetensors, which save_pretrained() in transformers writes");
  }
  for (const std::string& shard : shard_names(files)) {
    if (!take(shard)) fail(ErrorCode::kBadModel, "it lacks ", shard, ", which ", kIndex, " names");
  }
  return names;
}

std::string usual_whisper_files() {
  return concat(kWhisperConfig, ", ", kGenerationConfig, ", ", kTokenizer, " and ",
                kWhisperWeights);
}

}  // namespace harken
