#include <cmath>
#include <map>

#include <nlohmann/json.hpp>

#include "models/whisper/config.h"
#include "seed/models.h"
#include "seed/seeded_tensor.h"
#include "text/unicode.h"

namespace harken::seed {
namespace {

using Json = nlohmann::json;

constexpr int kDecoderPositions = 448;

void write_json(const Path& path, const Json& json) {
  AtomicFile file(path);
  file.write(json.dump());
  file.commit();
}

std::vector<std::string> special_tokens(const WhisperRecipe& recipe) {
  std::vector<std::string> names = {"endoftext", "startoftranscript"};
  for (const auto language : whisper_languages().first(recipe.languages))
    names.emplace_back(language);
  names.insert(names.end(),
               {"translate", "transcribe", "startoflm", "startofprev", "nospeech", "notimestamps"});
  for (int i = 0; i < WhisperConfig::kTimeTokens; ++i) {
    names.push_back(concat(i / 50, ".", i % 50 / 5, i % 5 * 2));
  }
  for (std::string& name : names) name = concat("<|", name, "|>");
  return names;
}

int vocabulary_size(const WhisperRecipe& recipe) {
  return recipe.text_tokens + static_cast<int>(special_tokens(recipe).size());
}

Json tokenizer(const WhisperRecipe& recipe) {
  Json vocabulary;
  for (int id = 0; id < recipe.text_tokens; ++id) {
    const std::u32string first = {spell_byte(id < 256 ? id : ' ')};
    vocabulary[encode_utf8(first) + (id < 256 ? "" : nonsense_word(id - 256))] = id;
  }
  Json added = Json::array();
  for (const std::string& name : special_tokens(recipe)) {
    added.push_back({{"id", recipe.text_tokens + added.size()}, {"content", name}});
  }
  return {{"model", {{"type", "BPE"}, {"vocab", vocabulary}}}, {"added_tokens", added}};
}

Json config(const WhisperRecipe& recipe) {
  Json json = {{"model_type", "whisper"},
               {"d_model", recipe.width},
               {"num_mel_bins", recipe.mels},
               {"vocab_size", vocabulary_size(recipe)},
               {"encoder_layers", recipe.encoder_layers},
               {"decoder_layers", recipe.decoder_layers},
               {"max_source_positions", recipe.encoder_positions},
               {"max_target_positions", kDecoderPositions},
               {"decoder_start_token_id", recipe.text_tokens + 1},
               {"suppress_tokens", {1, 2, 7}},
               {"begin_suppress_tokens", {' ', recipe.text_tokens}},
               {"harken_tokens_per_second", recipe.tokens_per_second}};
  for (const char* key : {"bos_token_id", "eos_token_id", "pad_token_id"})
    json[key] = recipe.text_tokens;
  for (const std::string stack : {"encoder", "decoder"}) {
    json[stack + "_attention_heads"] = recipe.width / WhisperConfig::kHeadWidth;
    json[stack + "_ffn_dim"] = 4 * recipe.width;
  }
  return json;
}

std::vector<PendingTensor> tensors(const WhisperRecipe& recipe) {
  const int width = recipe.width;
  std::vector<PendingTensor> all;
  const auto add = [&](const std::string& name, const Shape& shape, const Distribution& values) {
    all.push_back(seeded_tensor(recipe.seed, "model." + name, recipe.type, shape, values));
  };
  const auto linear = [&](const std::string& name, const Shape& shape, float gain) {
    const int64_t inputs = element_count(shape) / shape[0];
    add(name + ".weight", shape, {gain / std::sqrt(static_cast<float>(inputs))});
    if (!name.ends_with("k_proj")) add(name + ".bias", {shape[0]}, {0.05F});
  };
  const auto norm = [&](const std::string& name) {
    add(name + ".weight", {width}, {0.1F, 1});
    add(name + ".bias", {width}, {0.05F});
  };
  const auto attention = [&](const std::string& name) {
    norm(name + "_layer_norm");
    for (const char* part : {".q_proj", ".k_proj"}) linear(name + part, {width, width}, 1.5F);
    for (const char* part : {".v_proj", ".out_proj"}) linear(name + part, {width, width}, 1);
  };
  const auto stack = [&](const std::string& name, int layers, int positions) {
    // The decoder's positions are strong, or it would write the same few tokens over and over.
    add(name + ".embed_positions.weight", {positions, width}, {name == "decoder" ? 3.0F : 0.5F});
    for (int i = 0; i < layers; ++i) {
      const std::string layer = concat(name, ".layers.", i);
      attention(layer + ".self_attn");
      if (name == "decoder") attention(layer + ".encoder_attn");
      norm(layer + ".final_layer_norm");
      linear(layer + ".fc1", {4 * width, width}, 1);
      linear(layer + ".fc2", {width, 4 * width}, 0.5F);
    }
    norm(name + ".layer_norm");
  };
  linear("encoder.conv1", {width, recipe.mels, 3}, 2);
  linear("encoder.conv2", {width, width, 3}, 2);
  stack("encoder", recipe.encoder_layers, recipe.encoder_positions);
  stack("decoder", recipe.decoder_layers, kDecoderPositions);

  // Small, or a token would predict itself. The special ones are smaller still, so that text wins.
  const auto damp_specials = [text = recipe.text_tokens](int64_t id, std::span<float> row) {
    for (float& value : row) value *= id < text ? 1 : 0.25F;
  };
  add("decoder.embed_tokens.weight", {vocabulary_size(recipe), width},
      {2.5F / std::sqrt(static_cast<float>(width)), 0, damp_specials});
  return all;
}

}  // namespace

WhisperRecipe whisper_recipe(const std::string& name) {
  const auto size = [](int width, int encoder_layers, int decoder_layers, bool third = false) {
    return WhisperRecipe{.width = width,
                         .encoder_layers = encoder_layers,
                         .decoder_layers = decoder_layers,
                         .mels = third ? 128 : 80,
                         .languages = third ? 100 : 99};
  };
  const std::map<std::string, WhisperRecipe> sizes = {
      {"whisper-tiny", size(384, 4, 4)},
      {"whisper-base", size(512, 6, 6)},
      {"whisper-small", size(768, 12, 12)},
      {"whisper-medium", size(1024, 24, 24)},
      {"whisper-large-v2", size(1280, 32, 32)},
      {"whisper-large-v3", size(1280, 32, 32, true)},
      {"whisper-large-v3-turbo", size(1280, 32, 4, true)}};
  const bool english = name.ends_with(".en");
  const auto found = sizes.find(english ? name.substr(0, name.size() - 3) : name);
  if (found == sizes.end()) {
    std::string known = "sensevoice";
    for (const auto& entry : sizes) known += ", " + entry.first;
    fail(ErrorCode::kInvalidArgument, "there is no recipe for \"", name, "\". Use one of: ", known);
  }
  WhisperRecipe recipe = found->second;
  if (english) --recipe.text_tokens;
  return recipe;
}

void write_whisper(const Path& folder, const WhisperRecipe& recipe) {
  std::filesystem::create_directories(folder);
  write_json(folder / "config.json", config(recipe));
  write_json(folder / "tokenizer.json", tokenizer(recipe));

  const Metadata metadata = {{"format", "pt"}};
  const std::vector<PendingTensor> all = tensors(recipe);
  if (recipe.shards == 1) return write_safetensors(folder / "model.safetensors", metadata, all);
  std::filesystem::remove(folder / "model.safetensors");
  Json weight_map;
  for (int shard = 0; shard < recipe.shards; ++shard) {
    const std::string name = concat("model-", shard + 1, "-of-", recipe.shards, ".safetensors");
    const std::vector<PendingTensor> part(
        all.begin() + std::ssize(all) * shard / recipe.shards,
        all.begin() + std::ssize(all) * (shard + 1) / recipe.shards);
    for (const PendingTensor& tensor : part) weight_map[tensor.name] = name;
    write_safetensors(folder / name, metadata, part);
  }
  write_json(folder / "model.safetensors.index.json",
             {{"metadata", Json::object()}, {"weight_map", weight_map}});
}

}  // namespace harken::seed
