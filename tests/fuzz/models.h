// For the fuzzers of models. Their inputs are headers and settings, beside weights that stay fixed.
#pragma once

#include <cstring>

#include "../../apps/harken/babble.h"
#include "backends/cpu/cpu_backend.h"
#include "base/numeric.h"
#include "fuzz/fuzzer.h"
#include "models/loading.h"
#include "seed/models.h"
#include "text/hotwords.h"

namespace harken::fuzz {

inline constexpr seed::WhisperRecipe kLeastWhisper = {.width = 128,
                                                      .encoder_layers = 1,
                                                      .decoder_layers = 1,
                                                      .mels = 16,
                                                      .text_tokens = 260,
                                                      .languages = 2,
                                                      .encoder_positions = 10,
                                                      .tokens_per_second = 10};

inline Ops& cpu() {
  static const std::unique_ptr<Ops> ops = open_cpu({.threads = 1});
  return *ops;
}

// Whatever loads must also run.
inline void listen_with(const Model& model) {
  static const std::vector<float> sound = app::babble(0.2, 1);
  Task task = {.samples = sound,
               .request = {.word_times = true,
                           .beams = 2,
                           .prompt = "Hi",
                           .hotwords = std::make_shared<Hotwords>("ab", "the list")}};
  run_alone(*model.make_runner({}), task);
}

inline void check_model_refusal(const Error& error) {
  check_refusal(error, {ErrorCode::kBadModel, ErrorCode::kFile, ErrorCode::kNonFinite});
}

inline bool loads_and_runs(const Path& path) try {
  listen_with(*prepare_recognizer(path, {.threads = 1}, {})(cpu()));
  return true;
} catch (const Error& error) {
  check_model_refusal(error);
  return false;
}

// A safetensors file, which is written again with other headers.
struct Safetensors {
  Safetensors() = default;
  explicit Safetensors(const Path& path) {
    const std::string bytes = contents(path);
    uint64_t size = 0;
    std::memcpy(&size, bytes.data(), sizeof size);
    header = bytes.substr(sizeof size, size);
    data = bytes.substr(sizeof size + size);
  }

  void save_with(std::string_view other_header, const Path& path) const {
    const uint64_t size = round_up<uint64_t>(sizeof size + other_header.size(), 64) - sizeof size;
    save(path, {{reinterpret_cast<const char*>(&size), sizeof size},
                other_header,
                std::string(size - other_header.size(), ' '),
                data});
  }

  std::string header;
  std::string data;
};

}  // namespace harken::fuzz
