// harken-seed: writes a model with random weights, for benchmarks and for comparing with other
// code.
#include <cstdio>
#include <map>

#include <CLI/CLI.hpp>

#include "seed/models.h"

int main(int count, char** arguments) {
  using namespace harken;
  const std::map<std::string, TensorType> types = {{"f32", TensorType::kF32},
                                                   {"f16", TensorType::kF16},
                                                   {"bf16", TensorType::kBF16},
                                                   {"q8", TensorType::kQ8_0}};
  std::string name;
  std::string output;
  std::string type;
  std::vector<int> layers;
  int shards = 1;
  seed::SanmRecipe sanm;

  CLI::App app("Write a full-size model with seeded random weights. It needs no network.");
  app.add_option("MODEL", name, "sensevoice, paraformer, whisper-tiny ... whisper-large-v3-turbo")
      ->required();
  app.add_option("OUTPUT", output, "A GGUF file, or a folder for Whisper")->required();
  app.add_option("--seed", sanm.seed, "Default: 1");
  app.add_option("--type", type, "Default: q8, or f16 for Whisper")->check(CLI::IsMember(types));
  app.add_option("--layers", layers, "The depths of the model's two stacks")
      ->expected(2)
      ->check(CLI::Range(1, 128));
  app.add_option("--shards", shards, "Whisper: how many files hold the weights")
      ->check(CLI::Range(1, 16));
  app.add_option("--activation-scale", sanm.activation_scale,
                 "Not Whisper: multiply the activations that no layer norm bounds")
      ->check(CLI::PositiveNumber);
  app.add_option("--outlier-scale", sanm.outlier_scale,
                 "Not Whisper: multiply a few channels of each layer's activations")
      ->check(CLI::PositiveNumber);
  CLI11_PARSE(app, count, arguments);

  try {
    const bool is_paraformer = name == "paraformer";
    if (is_paraformer) {
      sanm.second_layers = seed::kParaformerRecipe.second_layers;
      sanm.vocabulary = seed::kParaformerRecipe.vocabulary;
    }
    if (is_paraformer || name == "sensevoice") {
      if (!type.empty()) sanm.type = types.at(type);
      if (!layers.empty())
        std::tie(sanm.first_layers, sanm.second_layers) = std::pair(layers[0], layers[1]);
      (is_paraformer ? seed::write_paraformer : seed::write_sensevoice)(output, sanm);
      return 0;
    }
    if (type == "q8") fail(ErrorCode::kInvalidArgument, "a Whisper folder is f32, f16 or bf16");
    seed::WhisperRecipe whisper = seed::whisper_recipe(name);
    whisper.seed = sanm.seed;
    whisper.shards = shards;
    if (!type.empty()) whisper.type = types.at(type);
    if (!layers.empty())
      std::tie(whisper.encoder_layers, whisper.decoder_layers) = std::pair(layers[0], layers[1]);
    seed::write_whisper(output, whisper);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "harken-seed: %s\n", error.what());
    return 1;
  }
}
