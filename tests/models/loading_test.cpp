#include "models/loading.h"

#include <cstring>

#include <nlohmann/json.hpp>

#include "backends/cpu/cpu_backend.h"
#include "models/front_end.h"
#include "models/whisper/config.h"
#include "seed/gguf_writer.h"
#include "seed/seeded_tensor.h"
#include "support/fixtures.h"

namespace harken {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::AnyOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
namespace fs = std::filesystem;

class Loading : public testing::Test {
 protected:
  Loading() { seed::write_whisper(whisper, kSmallWhisper); }

  std::unique_ptr<Recognizer> load(const Path& path, const LoadOptions& options = {}) {
    return prepare_recognizer(path, options, observer)(*ops);
  }
  std::string text(const Path& path, const LoadOptions& options = {}) {
    Task task = {.samples = sound};
    run_alone(*load(path, options)->make_runner({}), task);
    return task.hearing.passages.at(0).text;
  }
  std::string refusal(const Path& path, ErrorCode code = ErrorCode::kBadModel) {
    return error_of(code, [&] { load(path); });
  }
  void edit(const char* file, const std::function<void(Json&)>& change) {
    Json json = read_json(whisper / file);
    change(json);
    write_file(whisper / file, json.dump());
  }

  TemporaryFolder folder;
  Path whisper = folder / "fine-tune";
  Path copy = folder / "derived" / "copy.int8";
  Samples sound = babble(2, 1);
  std::vector<std::string> log;
  Observer observer = {
      .on_log = [this](LogLevel, const std::string& line) { log.push_back(line); }};
  std::unique_ptr<Ops> ops = open_cpu({});
};

TEST_F(Loading, NamesTheFileAndTheCause) {
  EXPECT_THAT(refusal(folder / "absent.gguf", ErrorCode::kFile),
              AllOf(HasSubstr("absent.gguf"), HasSubstr("No such file")));
  write_file(folder / "empty.gguf", "");
  EXPECT_THAT(refusal(folder / "empty.gguf"),
              AllOf(HasSubstr("empty.gguf"), HasSubstr("is empty")));
  write_file(folder / "talk.wav", wave_bytes(sound));
  EXPECT_THAT(refusal(folder / "talk.wav"), AllOf(HasSubstr("talk.wav"), HasSubstr("not a model")));
  EXPECT_THAT(refusal(folder.path()), HasSubstr("no config.json"));
  EXPECT_THAT(refusal(whisper / "model.safetensors"), HasSubstr("folder instead"));

  seed::GgufWriter foreign;
  foreign.set("general.architecture", "llama");
  foreign.write(folder / "chat.gguf");
  EXPECT_THAT(refusal(folder / "chat.gguf"), AllOf(HasSubstr("chat.gguf"), HasSubstr("\"llama\"")));

  seed::write_sensevoice(folder / "cut.gguf", kSmallSenseVoice);
  for (const Path& file : {folder / "cut.gguf", whisper / "model.safetensors"}) {
    fs::resize_file(file, fs::file_size(file) / 2);
  }
  EXPECT_THAT(refusal(folder / "cut.gguf"), AllOf(HasSubstr("cut.gguf"), HasSubstr("truncated")));
  EXPECT_THAT(refusal(whisper), AllOf(HasSubstr("model.safetensors"), HasSubstr("truncated")));
}

TEST_F(Loading, NamesOtherProjectsFilesAndWhatToGetInstead) {
  const auto refusal_of_gguf = [&](const char* architecture, const char* key = "other") {
    seed::GgufWriter writer;
    writer.set("general.architecture", architecture);
    writer.set(key, 50);
    writer.add(seed::fixed_tensor("weight", {1}));
    writer.write(folder / "other.gguf");
    // A type that Harken lacks does not hide whose file it is.
    std::string bytes = read_file(folder / "other.gguf");
    constexpr char kQ4K = 12;
    bytes[bytes.rfind("weight") + 6 + sizeof(uint32_t) + sizeof(int64_t)] = kQ4K;
    write_file(folder / "other.gguf", bytes);
    return refusal(folder / "other.gguf");
  };
  EXPECT_THAT(refusal_of_gguf("SenseVoiceSmall"),
              AllOf(HasSubstr("SenseVoice.cpp"), HasSubstr("sensevoice-small-q8.gguf")));
  EXPECT_THAT(refusal_of_gguf("sensevoice", "stt.sensevoice.encoder.n_blocks"),
              AllOf(HasSubstr("transcribe.cpp"), HasSubstr("sensevoice-small-q8.gguf")));
  EXPECT_THAT(refusal_of_gguf("paraformer"),
              AllOf(HasSubstr("another project"), HasSubstr("paraformer-q8.gguf")));
  EXPECT_THAT(refusal_of_gguf("funasr-sensevoice-encoder"), HasSubstr("Fun-ASR-Nano"));
  EXPECT_THAT(refusal_of_gguf("whisper"), HasSubstr("Hugging Face folder"));
  EXPECT_THAT(refusal_of_gguf("paraformer", "pf.enc.num_blocks"), HasSubstr("GGUF type 12"));

  const auto refusal_of_ggml = [&](int32_t vocabulary, int32_t width, int32_t layers,
                                   int32_t mels) {
    const std::array<int32_t, 12> header = {0x67676d6c, vocabulary, 1500, width,  8,    32,
                                            448,        width,      8,    layers, mels, 1};
    write_file(folder / "ggml.bin", {reinterpret_cast<const char*>(header.data()), sizeof header});
    return refusal(folder / "ggml.bin");
  };
  EXPECT_THAT(refusal_of_ggml(51864, 512, 6, 80),
              AllOf(HasSubstr("whisper.cpp"), HasSubstr("-m whisper-base.en`")));
  EXPECT_THAT(refusal_of_ggml(51866, 1280, 4, 128), HasSubstr("-m whisper-large-v3-turbo`"));

  write_file(folder / "model.pt", "PK");
  for (const Path& path : {folder.path(), folder / "model.pt"}) {
    EXPECT_THAT(refusal(path), HasSubstr("harken convert"));
  }
}

TEST_F(Loading, RefusesSettingsThatDoNotFitTheWeights) {
  edit("config.json", [](Json& json) { json["decoder_layers"] = 3; });
  EXPECT_THAT(refusal(whisper), HasSubstr("no tensor \"model.decoder.layers.2"));
  edit("config.json", [](Json& json) { json["decoder_layers"] = 1 << 30; });
  EXPECT_THAT(refusal(whisper), HasSubstr("number of layers"));
  edit("config.json", [](Json& json) { json["decoder_layers"] = "two"; });
  EXPECT_THAT(refusal(whisper), HasSubstr("settings are not Whisper's"));
  edit("config.json", [](Json& json) { json["model_type"] = "wav2vec2"; });
  EXPECT_THAT(refusal(whisper), HasSubstr("\"wav2vec2\""));
}

TEST_F(Loading, RefusesHugeCountsInAWhisperFolder) {
  const std::string original = read_file(whisper / "config.json");
  for (const char* key :
       {"d_model", "num_mel_bins", "vocab_size", "encoder_layers", "decoder_layers",
        "encoder_ffn_dim", "max_source_positions", "max_target_positions"}) {
    const int64_t wraps_around = (int64_t{1} << 32) + Json::parse(original)[key].get<int>();
    for (const Json& count : Json{1 << 20, INT32_MAX, wraps_around, 1e300, -1}) {
      write_file(whisper / "config.json", original);
      edit("config.json", [&](Json& json) { json[key] = count; });
      EXPECT_THAT(refusal(whisper), AnyOf(HasSubstr(". Use "), HasSubstr("download it again")))
          << key << " " << count;
    }
  }
  write_file(whisper / "config.json", original);
  write_file(whisper / "generation_config.json", R"({"suppress_tokens":[4294967297]})");
  EXPECT_THAT(refusal(whisper), HasSubstr("out of range"));
  write_file(whisper / "generation_config.json", R"({"alignment_heads":[[1e300,0]]})");
  EXPECT_THAT(refusal(whisper), HasSubstr("out of range"));
  edit("tokenizer.json", [](Json& json) { json["model"]["vocab"]["a"] = INT32_MAX; });
  EXPECT_THAT(refusal(whisper), HasSubstr("has the id 2147483647"));
}

TEST_F(Loading, RefusesHugeCountsInAGgufFile) {
  const Path path = folder / "false.gguf";
  std::string original;
  const auto refusal_with = [&](const std::string& key, uint32_t count) {
    std::string bytes = original;
    std::memcpy(&bytes[bytes.find(key) + key.size() + sizeof(GgufValueType)], &count, sizeof count);
    write_file(path, bytes);
    return refusal(path);
  };
  const auto check = [&](std::initializer_list<const char*> keys) {
    original = read_file(path);
    for (const char* key : keys) {
      EXPECT_THAT(refusal_with(key, UINT32_MAX), AllOf(HasSubstr(key), HasSubstr("Use the model")));
      EXPECT_THAT(refusal_with(key, 1024),
                  AnyOf(HasSubstr(". Use "), HasSubstr("download it again")));
    }
  };
  seed::SanmRecipe recipe = kSmallSenseVoice;
  recipe.is_early_export = true;  // whose vocabulary is only a count
  seed::write_sensevoice(path, recipe);
  check({"sv.output_size", "sv.num_blocks", "sv.tp_blocks", "sv.kernel_size", "sv.vocab_size"});
  EXPECT_THAT(refusal_with("sv.vocab_size", 1 << 20),
              HasSubstr("ctc_lo.bias\" has the shape [300]"));
  seed::write_paraformer(path, recipe);
  check({"pf.enc.num_blocks", "pf.dec.num_blocks", "pf.dec.attention_heads", "pf.vocab_size"});
}

TEST_F(Loading, TakesNoMoreAlignmentHeadsThanThereAre) {
  const Json heads(100, Json{0, 1});
  write_file(whisper / "generation_config.json", Json{{"alignment_heads", heads}}.dump());
  EXPECT_THAT(read_whisper_description(whisper).config.alignment_heads,
              ElementsAre(FieldsAre(1, 0), FieldsAre(1, 1)));
}

TEST_F(Loading, ACopysSettingsAreCheckedLikeAFolders) {
  Json json = Json::parse(serialize(read_whisper_description(whisper).config));
  json["tokens_per_second"] = 2.5;
  EXPECT_EQ(deserialize_whisper_config(json.dump(), copy).tokens_per_second, 2.5);
  json["decoder"]["layers"] = (int64_t{1} << 32) + 2;
  EXPECT_THAT(
      error_of(ErrorCode::kBadModel, [&] { deserialize_whisper_config(json.dump(), copy); }),
      HasSubstr("out of range"));
}

TEST_F(Loading, TakesShardsAndTheOlderTokenizerFiles) {
  const std::string expected = text(whisper);
  seed::WhisperRecipe sharded = kSmallWhisper;
  sharded.shards = 3;
  seed::write_whisper(whisper, sharded);
  const Json tokenizer = read_json(whisper / "tokenizer.json");
  Json added;
  for (const Json& token : tokenizer["added_tokens"])
    added[token["content"].get<std::string>()] = token["id"];
  write_file(whisper / "vocab.json", tokenizer["model"]["vocab"].dump());
  write_file(whisper / "added_tokens.json", added.dump());
  fs::remove(whisper / "tokenizer.json");
  EXPECT_EQ(text(whisper), expected);
}

TEST_F(Loading, PrefersTheGenerationSettings) {
  Json all_but_x = Json::array();
  for (int id = 0; id < kSmallWhisper.text_tokens; ++id) {
    if (id != 'x') all_but_x.push_back(id);
  }
  write_file(whisper / "generation_config.json", Json{{"suppress_tokens", all_but_x}}.dump());
  EXPECT_EQ(text(whisper, {.timestamps = false}).find_first_not_of('x'), std::string::npos);
}

TEST_F(Loading, KnowsAnEnglishOnlyModelByItsIds) {
  EXPECT_EQ(load(whisper)->abilities().languages.size(), 99);
  seed::WhisperRecipe english = kSmallWhisper;
  english.text_tokens = 50256;
  seed::write_whisper(whisper, english);
  EXPECT_THAT(load(whisper)->abilities().languages, ElementsAre("en"));
  EXPECT_NE(text(whisper), "");
}

TEST_F(Loading, TheCopyRunsAloneAndIsMadeOnce) {
  const std::string expected = text(whisper);
  EXPECT_EQ(text(whisper, {.int8_copy = copy}), expected);
  const auto written = fs::last_write_time(copy) - std::chrono::hours(1);
  fs::last_write_time(copy, written);
  EXPECT_EQ(text(whisper, {.int8_copy = copy}), expected);
  EXPECT_LT(fs::last_write_time(copy), written + std::chrono::minutes(1));

  fs::remove_all(whisper);
  EXPECT_EQ(text(copy), expected);
  EXPECT_THAT(error_of(ErrorCode::kUnsupported, [&] { load(copy, {Precision::kExact}); }),
              HasSubstr("8-bit copy"));
}

TEST_F(Loading, TheCopyIsRemadeWhenStaleOrDamaged) {
  const std::string before = text(whisper, {.int8_copy = copy});
  seed::WhisperRecipe retrained = kSmallWhisper;
  retrained.seed = 2;
  seed::write_whisper(whisper, retrained);
  // Windows gives times in whole seconds.
  fs::last_write_time(whisper / "model.safetensors",
                      fs::last_write_time(copy) + std::chrono::seconds(5));
  const std::string after = text(whisper);
  ASSERT_NE(after, before);
  EXPECT_EQ(text(whisper, {.int8_copy = copy}), after);

  fs::resize_file(copy, fs::file_size(copy) - 100);
  EXPECT_EQ(text(whisper, {.int8_copy = copy}), after);
  for (const char* name : {"fc1.int8", "fc2.vectors", "embed_positions"}) {
    std::string bytes = read_file(copy);
    bytes[bytes.find(name)] = 'x';
    write_file(copy, bytes);
    EXPECT_EQ(text(whisper, {.int8_copy = copy}), after) << name;
  }
  EXPECT_THAT(log, ElementsAre());
}

TEST_F(Loading, WhatAKilledRunLeftIsClearedAway) {
  const Path abandoned = folder / "derived/copy.int8.1.harken-tmp";
  fs::create_directories(copy.parent_path());
  write_file(abandoned, "half a copy");
  load(whisper, {.int8_copy = copy});
  EXPECT_FALSE(fs::exists(abandoned));
}

TEST_F(Loading, ACopyThatCannotBeSavedCostsOnlyAWarning) {
  write_file(folder / "derived", "a file where the folder should be");
  EXPECT_EQ(text(whisper, {.int8_copy = copy}), text(whisper));
  EXPECT_THAT(log, ElementsAre(HasSubstr("derived")));
}

TEST_F(Loading, TrustsOnlySoundNormalisationConstants) {
  const auto scale_from = [&](const std::vector<float>& shift, const std::vector<float>& scale) {
    seed::GgufWriter writer;
    writer.add(seed::fixed_tensor("cmvn.shift", shift));
    writer.add(seed::fixed_tensor("cmvn.scale", scale));
    writer.write(folder / "cmvn.gguf");
    return read_cmvn(Gguf(folder / "cmvn.gguf").tensors(), 7).scale.at(80);
  };
  const std::vector<float> twos(560, 2);
  EXPECT_EQ(scale_from(twos, twos), 2);
  EXPECT_EQ(scale_from({0}, twos), 0.155775F);
  EXPECT_EQ(scale_from(twos, scaled(twos, -1)), 0.155775F);
}

}  // namespace
}  // namespace harken
