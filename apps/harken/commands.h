// The program's commands. Each returns the exit status, or throws.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "harken.hpp"
#include "harken/console.h"
#include "server/guard.h"
#include "server/limits.h"
#include "server/listener.h"

namespace harken::app {

// Words that parse, but do not make sense together.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct ModelArguments {
  std::string model = "auto";
  std::string vad;
  std::string backend = "auto";
  int device = -1;
  std::string kernels;
  int threads = 0;
  std::string precision = "fast";
  bool no_timestamps = false;
};

// They point into `arguments`.
harken_model_options model_options(const ModelArguments& arguments);
Model load_model(const ModelArguments& arguments, Console& console);

struct RequestArguments {
  std::string language = "auto";
  std::string script = "simplified";
  bool no_itn = false;
  std::string prompt;
  bool translate = false;
  int beams = 0;
  std::string hotwords;
  std::string hotwords_file;
};

// The arguments must outlive it.
class RequestOptions {
 public:
  explicit RequestOptions(const RequestArguments& arguments);
  harken_transcribe_options options;

 private:
  std::optional<Hotwords> hotwords_;
};

struct TranscribeArguments {
  std::vector<std::string> inputs;
  RequestArguments request;
  int audio_track = 0;
  bool split_channels = false;
  std::string output;
  std::vector<std::string> formats;
  harken_cue_options cues = {};
  bool overwrite = false;
  bool skip_existing = false;
};

int transcribe(const ModelArguments& model, const TranscribeArguments& arguments, Console& console);

struct ServeArguments {
  RequestArguments request;
  server::ListenerOptions listener;
  server::Guard guard;
  server::Limits limits;
  bool no_api_key = false;
};

int serve(const ModelArguments& model, ServeArguments arguments, Console& console);

struct ListenArguments {
  std::string input;  // "-", or empty for a microphone
  RequestArguments request;
  std::string microphone;
  bool list_microphones = false;
  int sample_rate = 0;  // of bare samples; 0 if they are in a container
  int channels = 1;
  int pause_ms = 0;
  std::string format = "txt";
};

int listen(const ModelArguments& model, const ListenArguments& arguments, Console& console);

struct BenchArguments {
  std::vector<std::string> recordings;
  RequestArguments request;
  bool word_times = false;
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
