#include "models/whisper/config.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/json.h"
#include "text/unicode.h"
#include "weights/safetensors.h"

namespace harken {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WhisperStack, layers, hidden, positions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AttentionHead, layer, head)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WhisperConfig, width, mels, vocabulary, encoder, decoder,
                                   tied_head, end_token, translate_token, languages, suppressed,
                                   suppressed_first, alignment_heads, tokens_per_second)

namespace {

using Json = nlohmann::json;

constexpr std::string_view kLanguages[] = {
    "en", "zh", "de", "es",  "ru", "ko", "fr", "ja", "pt", "tr", "pl", "ca", "nl", "ar", "sv",
    "it", "id", "hi", "fi",  "vi", "he", "uk", "el", "ms", "cs", "ro", "da", "hu", "ta", "no",
    "th", "ur", "hr", "bg",  "lt", "la", "mi", "ml", "cy", "sk", "te", "fa", "lv", "bn", "sr",
    "az", "sl", "kn", "et",  "mk", "br", "eu", "is", "hy", "ne", "mn", "bs", "kk", "sq", "sw",
    "gl", "mr", "pa", "si",  "km", "sn", "yo", "so", "af", "oc", "ka", "be", "tg", "sd", "gu",
    "am", "yi", "lo", "uz",  "fo", "ht", "ps", "tk", "nn", "mt", "sa", "lb", "my", "bo", "tl",
    "mg", "as", "tt", "haw", "ln", "ha", "ba", "jw", "su", "yue"};

constexpr const char* kRemedy = "Use the folder as transformers' save_pretrained() writes it.";
constexpr const char* kSizesRemedy = "Use one of OpenAI's sizes, or a fine-tune of one.";
constexpr int kLargestVocabulary = 1 << 20;

bool has_alignment_heads(const WhisperConfig& config) {
  const auto exists = [&](const AttentionHead& at) {
    return at.layer >= 0 && at.layer < config.decoder.layers && at.head >= 0 &&
           at.head < config.width / WhisperConfig::kHeadWidth;
  };
  const size_t all = config.decoder.layers * config.width / WhisperConfig::kHeadWidth;
  return !config.alignment_heads.empty() && config.alignment_heads.size() <= all &&
         std::ranges::all_of(config.alignment_heads, exists);
}

// A fine-tune may name none, or still those of a deeper model that it was distilled from.
void mend_alignment_heads(WhisperConfig& config) {
  if (has_alignment_heads(config)) return;
  config.alignment_heads.clear();
  for (int layer = config.decoder.layers / 2; layer < config.decoder.layers; ++layer) {
    for (int head = 0; head < config.width / WhisperConfig::kHeadWidth; ++head) {
      config.alignment_heads.push_back({layer, head});
    }
  }
}

void check(const WhisperConfig& config, const Path& source) {
  const auto require = [&](const char* what, int value, int least, int most, int multiple = 1) {
    if (value >= least && value <= most && value % multiple == 0) return;
    refuse_model(source, "its ", what, " is ", value, ", and Harken runs ", least, " to ", most,
                 multiple > 1 ? concat(" in steps of ", multiple) : "", ". ", kSizesRemedy);
  };
  require("width", config.width, 128, 4096, 128);
  require("number of mel filters", config.mels, 16, 128, 16);
  for (const WhisperStack& stack : {config.encoder, config.decoder}) {
    require("number of layers", stack.layers, 1, 128);
    require("feed-forward width", stack.hidden, 128, 16384, 128);
    require("number of positions", stack.positions, 8, 1500);
  }
  require("vocabulary size", config.vocabulary, 1, kLargestVocabulary);
  require("end token", config.end_token, 1, config.vocabulary);
  require("translate token", config.translate_token,
          config.start_token() + 1 + static_cast<int>(config.languages.size()),
          config.vocabulary - WhisperConfig::kTimeTokens - 6);
  for (const auto* ids : {&config.suppressed, &config.suppressed_first}) {
    for (const int id : *ids) require("suppressed token", id, 0, config.vocabulary - 1);
  }
  if (!(config.tokens_per_second >= 0 && config.tokens_per_second <= 100)) {
    refuse_model(source, "its fixed token rate is not between 0 and 100. ", kDamagedRemedy);
  }
}

WhisperConfig read_shapes(const Json& json, const Path& path) {
  if (const auto kind = json.value("model_type", "whisper"); kind != "whisper") {
    refuse_model(path, "it describes a \"", kind, "\" model, not Whisper. ",
                 "`harken models` lists the models that work.");
  }
  WhisperConfig config = {.width = whole_number(json.at("d_model")),
                          .mels = whole_number(json.at("num_mel_bins")),
                          .vocabulary = whole_number(json.at("vocab_size")),
                          .tied_head = json.value("tie_word_embeddings", true),
                          .tokens_per_second = json.value("harken_tokens_per_second", 0.0)};
  const auto stack = [&](const std::string& name, const char* positions,
                         int usual) -> WhisperStack {
    if (json.at(name + "_attention_heads") != config.width / WhisperConfig::kHeadWidth) {
      refuse_model(path, "its attention heads are not 64 wide, as they are in every Whisper. ",
                   kSizesRemedy);
    }
    return {whole_number(json.at(name + "_layers")), whole_number(json.at(name + "_ffn_dim")),
            json.contains(positions) ? whole_number(json.at(positions)) : usual};
  };
  config.encoder = stack("encoder", "max_source_positions", 1500);
  config.decoder = stack("decoder", "max_target_positions", 448);
  if (json.value("activation_function", "gelu") != "gelu" || json.value("scale_embedding", false)) {
    refuse_model(path, "it changes Whisper's activation or scales its embedding, which Harken ",
                 "does not run. ", kSizesRemedy);
  }
  return config;
}

// Every token's spelling, by id.
std::vector<std::string> read_spellings(const Path& folder) {
  std::vector<std::string> spellings;
  const auto add = [&](const std::string& spelling, const Json& number) {
    const int id = whole_number(number);
    if (id < 0 || id >= kLargestVocabulary) {
      refuse_model(folder, "its tokenizer has the id ", id, ". ", kDamagedRemedy);
    }
    spellings.resize(std::max<size_t>(spellings.size(), id + 1));
    spellings[id] = spelling;
  };
  const auto add_all = [&](const Json& ids) {
    for (const auto& [spelling, id] : ids.items()) add(spelling, id);
  };
  if (path_exists(folder / "tokenizer.json")) {
    const Json tokenizer = read_json(folder / "tokenizer.json");
    add_all(tokenizer.at("model").at("vocab"));
    for (const Json& token : tokenizer.at("added_tokens")) add(token.at("content"), token.at("id"));
  } else if (path_exists(folder / "vocab.json")) {
    add_all(read_json(folder / "vocab.json"));
    add_all(read_json(folder / "added_tokens.json"));
  } else {
    refuse_model(folder, "it has neither tokenizer.json nor vocab.json. Copy tokenizer.json from ",
                 "the model that this one was tuned from.");
  }
  return spellings;
}

void find_special_tokens(WhisperConfig& config, const std::vector<std::string>& spellings,
                         const Path& folder) {
  const auto id_of = [&](const char* name) {
    const auto found = std::ranges::find(spellings, name);
    if (found == spellings.end()) refuse_model(folder, "its tokenizer lacks ", name, ". ", kRemedy);
    return static_cast<int>(found - spellings.begin());
  };
  config.end_token = id_of("<|startoftranscript|>") - 1;
  config.translate_token = id_of("<|translate|>");
  if (id_of("<|notimestamps|>") != config.no_times_token()) {
    refuse_model(folder, "its special tokens are not in Whisper's order. ", kRemedy);
  }
  // The English-only models have language tokens too, but never saw them.
  constexpr int kEnglishOnlyVocabulary = 51864;
  if (config.vocabulary == kEnglishOnlyVocabulary) return;
  for (int id = config.start_token() + 1; id < config.translate_token; ++id) {
    config.languages.emplace_back(tag_name(spellings[id]));
  }
}

// generation_config.json has the last word, but a fine-tune may lack it or its lists.
void read_generation(WhisperConfig& config, const Json& model, const Path& folder) {
  const Path path = folder / "generation_config.json";
  const Json generation = path_exists(path) ? read_json(path) : Json::object();
  const auto list = [&](const char* key, const std::vector<int>& otherwise) {
    for (const Json* json : {&generation, &model}) {
      if (json->contains(key) && json->at(key).is_array()) return whole_numbers(json->at(key));
    }
    return otherwise;
  };
  config.suppressed = list("suppress_tokens", {});
  config.suppressed_first = list("begin_suppress_tokens", {config.end_token});
  if (generation.contains("alignment_heads")) {
    for (const Json& pair : generation.at("alignment_heads"))
      config.alignment_heads.push_back({whole_number(pair.at(0)), whole_number(pair.at(1))});
  }
}

// The conversions that the macros above make do not check that a number fits.
void require_integers(const Json& config) {
  for (std::vector<const Json*> rest = {&config}; !rest.empty();) {
    const Json& json = *rest.back();
    rest.pop_back();
    if (json.is_structured()) {
      for (const Json& element : json) rest.push_back(&element);
    } else if (json.is_number() && &json != &config.at("tokens_per_second")) {
      whole_number(json);
    }
  }
}

WhisperVocabulary decode_spellings(std::span<const std::string> spellings) {
  std::map<char32_t, char> bytes;
  for (int byte = 0; byte < 256; ++byte) bytes[spell_byte(byte)] = static_cast<char>(byte);
  WhisperVocabulary vocabulary;
  for (const std::string& spelling : spellings) {
    for (const char32_t character : code_points(spelling)) {
      if (const auto byte = bytes.find(character); byte != bytes.end()) {
        vocabulary.bytes += byte->second;
      }
    }
    vocabulary.offsets.push_back(static_cast<int32_t>(vocabulary.bytes.size()));
  }
  return vocabulary;
}

}  // namespace

std::span<const std::string_view> whisper_languages() { return kLanguages; }

char32_t spell_byte(uint8_t byte) {
  // Printable bytes stand for themselves, and the other 68 follow U+0100 in order.
  if (byte <= 32) return 0x100 + byte;
  if (byte >= 127 && byte <= 160) return 0x100 + 33 + (byte - 127);
  return byte == 173 ? 0x100 + 67 : byte;
}

WhisperDescription read_whisper_description(const Path& folder) try {
  const Path path = folder / "config.json";
  if (!path_exists(path)) {
    refuse_model(folder, "it has no config.json, so it is not a Whisper folder. ",
                 "Name a Whisper folder in the Hugging Face layout, or a GGUF file itself.");
  }
  const Json json = read_json(path);
  WhisperConfig config = read_shapes(json, path);
  const std::vector<std::string> spellings = read_spellings(folder);
  find_special_tokens(config, spellings, folder);
  read_generation(config, json, folder);
  check(config, folder);
  mend_alignment_heads(config);
  return {config, decode_spellings(std::span(spellings).first(config.end_token))};
} catch (const Json::exception& error) {
  refuse_model(folder, "its settings are not Whisper's (", error.what(), "). ", kRemedy);
}

std::string serialize(const WhisperConfig& config) { return Json(config).dump(); }

WhisperConfig deserialize_whisper_config(const std::string& text, const Path& source) try {
  const Json json = parse_json(text, source);
  require_integers(json);
  auto config = json.get<WhisperConfig>();
  check(config, source);
  mend_alignment_heads(config);
  return config;
} catch (const Json::exception& error) {
  refuse_model(source, "its settings are malformed (", error.what(), "). ", kDamagedRemedy);
}

}  // namespace harken
