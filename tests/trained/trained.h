// A fixture for tests on trained models and recordings, which docs/testing.md says how to supply.
#pragma once

#include <map>
#include <sstream>

#include "base/ascii.h"
#include "pipeline/transcribe.h"
#include "support/fixtures.h"
#include "support/on_each_device.h"
#include "text/unicode.h"

namespace harken {

using TableRow = std::map<std::string, std::string>;

inline std::vector<TableRow> read_table(const Path& path) {
  const auto split = [](const std::string& text, char separator) {
    std::vector<std::string> parts;
    std::istringstream stream(text);
    for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
    return parts;
  };
  const std::vector<std::string> lines = split(read_file(path), '\n');
  const std::vector<std::string> names = split(lines.at(0), '\t');
  std::vector<TableRow> rows;
  for (const std::string& line : std::span(lines).subspan(1)) {
    const std::vector<std::string> cells = split(line + '\t', '\t');
    TableRow& row = rows.emplace_back();
    for (size_t i = 0; i < names.size(); ++i) row[names[i]] = cells.at(i);
  }
  return rows;
}

// Lower case, without ASCII punctuation.
inline std::string bare(std::string text) {
  std::erase_if(text, [](char c) { return std::string_view(".,!?").find(c) != std::string::npos; });
  return ascii_lowercase(text);
}

class Trained : public OnEachDevice {
 protected:
  void SetUp() override {
    OnEachDevice::SetUp();
    if (!IsSkipped()) require("HARKEN_TEST_DATA", data);
  }

  static void require(const char* variable, Path& path) {
    const auto value = environment_variable(variable);
    if (!value) GTEST_SKIP() << variable << " is not set";
    path = path_from_utf8(*value);
  }

  Samples recording(const std::string& name) const {
    const Observer observer;
    const AudioSides sides = open_audio(bytes_of_file(data / name), {}, observer);
    SampleStream stream(*sides.at(0));
    stream.read_until(INT64_MAX);
    const Clip all = stream.clip(0, stream.end());
    return {all.samples.begin(), all.samples.end()};
  }

  Path vad_file() const { return data / "fsmn-vad/fsmn-vad.gguf"; }

  std::unique_ptr<Engine> engine(const std::string& model, bool with_vad) const {
    return std::make_unique<Engine>(
        EngineOptions{.model = model,
                      .vad = with_vad ? to_utf8(vad_file()) : "none",
                      .store = store.path(),
                      .device = {.backend = on_gpu() ? Backend::kCuda : Backend::kCpu,
                                 .precision = precision()}},
        Observer());
  }

  static Transcript hear(Engine& engine, const Samples& sound, const Request& request = {}) {
    std::vector<Input> inputs;
    inputs.push_back({"", {SampleStream(sound)}});
    Outcome outcome = std::move(transcribe(engine, std::move(inputs), {request}, {}).at(0));
    if (outcome.error) std::rethrow_exception(outcome.error);
    return outcome.transcript;
  }

  static Samples noise(double seconds, float level) {
    Samples samples = silence(seconds);
    std::mt19937 random(1);
    for (float& sample : samples) sample = level * (static_cast<float>(random() % 2001) / 1000 - 1);
    return samples;
  }

  Path data;
  TemporaryFolder store;
};

}  // namespace harken
