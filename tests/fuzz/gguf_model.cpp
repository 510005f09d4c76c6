// The header of a SenseVoice, Paraformer or VAD file, through to a run of the model.
#include <random>

#include "fuzz/models.h"
#include "models/fsmn_vad.h"
#include "seed/gguf_writer.h"
#include "seed/seeded_tensor.h"

namespace harken::fuzz {
namespace {

std::string weights;

void write_vad(const Path& path) {
  seed::GgufWriter file;
  file.set("general.architecture", kVadArchitecture);
  file.set("vad.input_dim", 400U);
  file.set("vad.n_mels", 80U);
  for (const char* key : {"lfr_n", "fsmn_layers"}) file.set(concat("vad.", key), 1U);
  for (const char* key : {"input_affine_dim", "linear_dim", "proj_dim", "output_affine_dim",
                          "output_dim", "lorder"}) {
    file.set(concat("vad.", key), 4U);
  }
  const auto add = [&](const std::string& name, const Shape& shape) {
    file.add(seed::seeded_tensor(1, "encoder." + name, TensorType::kF32, shape, {}));
  };
  add("fsmn.0.fsmn_block.conv_left.weight", {4, 4});
  for (const std::string layer : {"in_linear1", "in_linear2", "fsmn.0.linear", "fsmn.0.affine",
                                  "out_linear1", "out_linear2"}) {
    add(layer + ".linear.weight", {4, layer == "in_linear1" ? 400 : 4});
    add(layer + ".linear.bias", {4});
  }
  file.write(path);
}

std::string header_of(const Path& path, const char* first_tensor) {
  const Gguf file(path);
  const Tensor& first = file.tensors().get(first_tensor);
  return std::string(first.file->text().substr(0, first.bytes.data() - first.file->bytes().data()));
}

}  // namespace

std::vector<std::string> prepare() {
  constexpr seed::SanmRecipe kLeast = {
      .first_layers = 1, .second_layers = 1, .width = 128, .vocabulary = 20};
  seed::write_sensevoice(scratch("sensevoice"), kLeast);
  seed::write_paraformer(scratch("paraformer"), kLeast);
  write_vad(scratch("vad"));

  // These bytes make small, finite numbers of every type, wherever a tensor begins.
  std::mt19937 random(1);
  weights.resize(file_bytes(scratch("paraformer")) + file_bytes(scratch("sensevoice")));
  for (char& byte : weights) byte = static_cast<char>(random() & 0x9F);
  return {header_of(scratch("sensevoice"), "cmvn.shift"),
          header_of(scratch("paraformer"), "cmvn.shift"),
          header_of(scratch("vad"), "encoder.fsmn.0.fsmn_block.conv_left.weight")};
}

bool parse(std::string_view input) try {
  const Path path = scratch("input.gguf");
  save(path, {input, weights});
  if (input.find(kVadArchitecture) == std::string_view::npos) return loads_and_runs(path);
  listen_with(*load_vad(cpu(), Gguf(path)));
  return true;
} catch (const Error& error) {
  check_model_refusal(error);
  return false;
}

}  // namespace harken::fuzz
