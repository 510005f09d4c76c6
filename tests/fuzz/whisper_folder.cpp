// One file of a Whisper folder, through to a run of the model. An input's first byte says which.
#include "fuzz/models.h"

namespace harken::fuzz {
namespace {

struct Part {
  const char* name;
  std::string text;
  const char* hidden_by = nullptr;  // the file that is read in its place, unless that is absent
};

constexpr const char* kShard = "shard.safetensors";
std::vector<Part> parts;
Safetensors weights;

}  // namespace

std::vector<std::string> prepare() {
  const Path seeded = scratch("seeded");
  seed::write_whisper(seeded, kLeastWhisper);
  weights = Safetensors(seeded / "model.safetensors");
  parts = {{"model.safetensors", weights.header},
           {"config.json", contents(seeded / "config.json")},
           {"generation_config.json",
            R"({"suppress_tokens":[1,2],"begin_suppress_tokens":[260],"alignment_heads":[[0,1]]})"},
           {"tokenizer.json", R"({"model":{"vocab":{"a":0,"b":1,"Ġ":2,"H":3,"i":4,"ĠH":5,"æ":6}},
         "added_tokens":[{"id":261,"content":"<|startoftranscript|>"},{"id":262,"content":"<|en|>"},
           {"id":263,"content":"<|zh|>"},{"id":264,"content":"<|translate|>"},
           {"id":269,"content":"<|notimestamps|>"}]})"},
           {"vocab.json", R"({"a":0,"b":1,"Ġ":2,"H":3,"i":4,"ĠH":5,"æ":6})", "tokenizer.json"},
           {"added_tokens.json", R"({"<|startoftranscript|>":261,"<|en|>":262,"<|zh|>":263,
         "<|translate|>":264,"<|notimestamps|>":269})",
            "tokenizer.json"},
           {"model.safetensors.index.json", concat(R"({"weight_map":{"a":")", kShard, R"("}})"),
            "model.safetensors"}};
  make_folders(scratch("model"));
  weights.save_with(weights.header, scratch("model") / kShard);

  std::vector<std::string> seeds;
  seeds.reserve(parts.size());
  for (const Part& part : parts) seeds.push_back(static_cast<char>(seeds.size()) + part.text);
  return seeds;
}

bool parse(std::string_view input) {
  if (input.empty()) return false;
  const Path folder = scratch("model");
  const Part& chosen = parts[static_cast<uint8_t>(input[0]) % parts.size()];
  for (const Part& part : parts) {
    const std::string_view text = &part == &chosen ? input.substr(1) : part.text;
    &part == &parts.front() ? weights.save_with(text, folder / part.name)
                            : save(folder / part.name, {text});
  }
  if (chosen.hidden_by != nullptr) delete_path(folder / chosen.hidden_by);
  return loads_and_runs(folder);
}

}  // namespace harken::fuzz
