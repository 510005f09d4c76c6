// The program's commands. Each returns the exit status, or throws.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harken.hpp"
#include "harken/console.h"

namespace harken::app {

struct ModelArguments {
  std::string model = "auto";
  std::string vad;
  std::string backend = "auto";
  int device = -1;
  std::string kernels;
  int threads = 0;
  std::string precision = "fast";
  bool no_timestamps = false;
  std::string language = "auto";
  bool no_itn = false;
};

// They point into `arguments`.
harken_model_options model_options(const ModelArguments& arguments);
Model load_model(const ModelArguments& arguments, Console& console);
harken_transcribe_options transcribe_options(const ModelArguments& arguments);

struct TranscribeArguments {
  std::vector<std::string> inputs;
  std::string format = "txt";
};

int transcribe(const ModelArguments& model, const TranscribeArguments& arguments, Console& console);

struct BenchArguments {
  std::vector<std::string> recordings;
  std::vector<double> seconds = {3, 10, 30};
  int clips = 1;
  std::string speech;
  bool mixed = false;
  bool from_file = false;
  bool json = false;
};

int bench(ModelArguments model, const BenchArguments& arguments, Console& console);

int doctor(const ModelArguments& arguments, bool json);

int list_models();
int pull_models(const std::vector<std::string>& names, Console& console);
int remove_models(const std::vector<std::string>& names, Console& console);

}  // namespace harken::app
