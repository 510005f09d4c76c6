// harken-stages: runs a model on one piece of sound and saves every stage, for comparing with the
// official code. Integer stages (top_tokens, rows) keep their bits in F32 tensors.
#include <cstdio>

#include "backends/device_choice.h"
#include "models/fsmn_vad.h"
#include "models/loading.h"
#include "stage_recorder.h"
#include "weights/safetensors.h"

namespace harken {
namespace {

constexpr const char* kUsage =
    "usage: harken-stages MODEL SAMPLES OUTPUT cpu|cuda fast|exact [LANGUAGE] [no-itn]\n"
    "SAMPLES holds raw 16 kHz mono floats, and OUTPUT becomes a safetensors file.\n";

void run(const std::vector<std::string>& words) {
  const Precision precision = words[4] == "exact" ? Precision::kExact : Precision::kFast;
  const Device device = open_device(
      {.backend = words[3] == "cuda" ? Backend::kCuda : Backend::kCpu, .precision = precision});
  const Path path = words[0];
  std::unique_ptr<Model> model;
  if (path.extension() == ".gguf" && Gguf(path).text("general.architecture") == kVadArchitecture) {
    model = load_vad(*device.ops, Gguf(path));
  } else {
    model = prepare_recognizer(path, {precision}, {})(*device.ops);
  }

  const MappedFile sound(words[1]);
  Task task = {.samples = {reinterpret_cast<const float*>(sound.bytes().data()),
                           sound.bytes().size() / sizeof(float)},
               .request = {.language = words.size() > 5 && words[5] != "auto" ? words[5] : "",
                           .normalize_text = words.size() <= 6}};
  const RecordedStages stages = record_stages(*device.ops, *model, task);

  std::vector<PendingTensor> tensors;
  for (const auto& [name, stage] : stages) {
    tensors.push_back({name,
                       TensorType::kF32,
                       {std::ssize(stage.values) / stage.columns, stage.columns},
                       [&values = stage.values](AtomicFile& file) {
                         file.write(std::as_bytes(std::span(values)));
                       }});
  }
  std::string text;
  for (const Passage& passage : task.hearing.passages)
    text += (text.empty() ? "" : " ") + passage.text;
  write_safetensors(
      words[2],
      {{"text", text}, {"language", task.hearing.language}, {"device", device.ops->traits().name}},
      tensors);
}

}  // namespace
}  // namespace harken

int main(int count, char** arguments) {
  if (count < 6 || count > 8) {
    std::fputs(harken::kUsage, stderr);
    return 2;
  }
  try {
    harken::run({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "harken-stages: %s\n", error.what());
    return 1;
  }
}
