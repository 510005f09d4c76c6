#include "hub/catalogue.h"

#include <algorithm>

#include "base/error.h"
#include "hub/whisper_files.h"

namespace harken {
namespace {

struct Pin {
  const char* revision = "main";
  uint64_t bytes = 0;
  const char* sha256 = "";
};

ModelSource funasr(const char* name, const char* description, const char* repository,
                   const char* file, const Pin& pin) {
  return {.name = name,
          .description = description,
          .licence = "FunASR Model Open Source License 1.1",
          .repository = concat("FunAudioLLM/", repository),
          .revision = pin.revision,
          .weights = file,
          .bytes = pin.bytes,
          .sha256 = pin.sha256};
}

ModelSource whisper(std::string_view size, int million_parameters, const Pin& pin = {}) {
  return {.name = concat("whisper-", size),
          .description = concat("Whisper, ", million_parameters, " M parameters, ",
                                size.ends_with(".en") ? "English only" : "multilingual"),
          .licence = "MIT",
          .repository = concat("openai/whisper-", size),
          .revision = pin.revision,
          .weights = kWhisperWeights,
          .bytes = pin.bytes,
          .sha256 = pin.sha256};
}

const ModelSource* in_catalogue(std::string_view name) {
  for (const ModelSource& source : catalogue()) {
    if (source.name == name || (!source.is_gguf() && source.repository == name)) return &source;
  }
  return nullptr;
}

}  // namespace

const std::vector<ModelSource>& catalogue() {
  static const std::vector<ModelSource> models = {
      funasr("sensevoice", "SenseVoiceSmall, 8-bit: Chinese, Cantonese, English, Japanese, Korean",
             "SenseVoiceSmall-GGUF", "sensevoice-small-q8.gguf",
             {.bytes = 254208320,
              .sha256 = "4ae45c94422de949b387e2e0fb10d7e14e4c42c69db30c3444ecc7d4b844b7c5"}),
      funasr("sensevoice-f16", "SenseVoiceSmall, 16-bit", "SenseVoiceSmall-GGUF",
             "sensevoice-small-f16.gguf",
             {.bytes = 470197600,
              .sha256 = "2389039651f4574dbd674f1f1e296b8b1147b2e19a5fd9c2cd69e82669c78d8e"}),
      funasr("sensevoice-f32", "SenseVoiceSmall, 32-bit", "SenseVoiceSmall-GGUF",
             "sensevoice-small.gguf", {.bytes = 936421216}),
      funasr("paraformer", "Paraformer-large, 8-bit: Mandarin and English, without punctuation",
             "Paraformer-GGUF", "paraformer-q8.gguf",
             {.bytes = 236929024,
              .sha256 = "42bf76ea1575a336aaca4c1b7c01a82b79113e6d04d0d6b799561bfcf07ee011"}),
      funasr("paraformer-f16", "Paraformer-large, 16-bit", "Paraformer-GGUF", "paraformer-f16.gguf",
             {.bytes = 435113344}),
      funasr("paraformer-f32", "Paraformer-large, 32-bit", "Paraformer-GGUF", "paraformer.gguf",
             {.bytes = 863296896}),
      funasr("fsmn-vad", "FSMN-VAD, which finds the speech in a recording", "fsmn-vad-GGUF",
             "fsmn-vad.gguf",
             {.bytes = 1720512,
              .sha256 = "1270f2559c495f4e7b6e739541151027d360761a3fda43fc147034f5719f5479"}),
      whisper("tiny", 38,
              {"169d4a4341b33bc18d8881c4b69c2e104e1cc0af", 151061672,
               "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395"}),
      whisper("tiny.en", 38,
              {"87c7102498dcde7456f24cfd30239ca606ed9063", 151060136,
               "db59695928ded6043adaef491a53ef4e12da9611184d77c53baa691a60b958ad"}),
      whisper("base", 73,
              {"e37978b90ca9030d5170a5c07aadb050351a65bb", 290403936,
               "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b"}),
      whisper("base.en", 73),
      whisper("small", 242,
              {"973afd24965f72e36ca33b3055d56a652f456b4d", 966995080,
               "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b"}),
      whisper("small.en", 242),
      whisper("medium", 764),
      whisper("medium.en", 764),
      whisper("large", 1543),
      whisper("large-v2", 1543),
      whisper("large-v3", 1543),
      whisper("large-v3-turbo", 809,
              {"41f01f3fe87f28c78e2fbf8b568835947dd65ed9", 1617824864,
               "542566a422ae4f3fd23f1ba11add198fca01bbf82e66e6a2857b3f608b1eb9d1"}),
  };
  return models;
}

std::optional<ModelSource> model_source(std::string_view name) {
  if (const ModelSource* known = in_catalogue(name)) return *known;

  const size_t slash = name.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const std::string_view owner = name.substr(0, slash);
  if (!is_plain_name(owner) || !is_plain_name(name.substr(slash + 1))) return std::nullopt;
  // The first is a mistyped path. The second would lie inside a catalogue model's folder.
  if (name.ends_with(".gguf") || in_catalogue(owner) != nullptr) return std::nullopt;
  return ModelSource{.name = std::string(name),
                     .description = "Whisper, from the hub",
                     .licence = "see its model card",
                     .repository = std::string(name),
                     .weights = kWhisperWeights};
}

bool is_plain_name(std::string_view name) {
  constexpr size_t kLongest = 96;  // the hub's limit for a repository's name
  const auto is_word = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
  };
  return !name.empty() && name.size() <= kLongest && is_word(name.front()) &&
         is_word(name.back()) &&
         std::ranges::all_of(name, [&](char c) { return is_word(c) || c == '.' || c == '-'; });
}

}  // namespace harken
