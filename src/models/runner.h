// The face that every model shows the pipeline.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/ops.h"
#include "text/transcript.h"

namespace harken {

class Hotwords;

struct Request {
  std::string language;  // one of Abilities::languages; empty to detect it
  bool normalize_text = true;
  bool listen_only = false;  // only the verdict and the language are wanted
  bool word_times = false;
  bool translate = false;  // into English
  int beams = 0;           // 0: as many as the model thinks the rest of the request needs
  std::string prompt;
  std::shared_ptr<const Hotwords> hotwords;  // may be null
  bool list_tokens = false;
  bool from_features = false;  // the task's samples are rows of FunASR's features instead
};

// A stretch of text. Times are in samples from the start of its piece.
struct Passage {
  int64_t start = 0;
  int64_t end = 0;
  std::string text;  // valid UTF-8, trimmed and not empty
  std::string emotion;
  std::string event;
  std::vector<Word> words;  // if they were asked for; in seconds from the start of the piece
};

// In rising order of belief.
enum class Verdict {
  kNoSpeech,
  kUnlikely,  // these two have text, but it may be invented
  kLikely,
  kSpeech,
};

struct Hearing {
  Verdict verdict = Verdict::kNoSpeech;
  std::vector<Passage> passages;
  int token_count = 0;  // all that were decoded, as a measure of the work
  std::string language;
  std::map<std::string, float> language_probabilities;  // from those who share a language
  std::vector<Token> tokens;  // if they were asked for, whatever the verdict
};

// One piece of sound and what became of it.
struct Task {
  std::span<const float> samples;
  Request request;

  Hearing hearing;             // from a Recognizer
  std::vector<float> silence;  // from the VAD: its probability in each 10 ms frame
  std::exception_ptr error;
};

// Shows a stage's result, in device memory, to those who check models stage by stage.
using Tap = std::function<void(std::string_view stage, Matrix)>;

struct RunnerOptions {
  double step_seconds = 0.1;                 // about the most work for one step
  size_t memory_bytes = size_t{1536} << 20;  // about the most memory, beside the weights
  Tap tap;
};

// Works on several tasks at once. One thread drives it, and its model must outlive it.
class Runner {
 public:
  virtual ~Runner() = default;

  // How many samples keep it fully occupied. Any thread may ask.
  virtual size_t appetite() const = 0;

  // False if there is no room, which is never so while it holds no task.
  virtual bool admit(Task& task) = 0;
  // Returns the tasks that it finished. If it throws, those that it holds must be cancelled.
  virtual std::vector<Task*> step() = 0;
  virtual void cancel(Task& task) = 0;
};

// For networks that answer in one pass.
class OnePassRunner : public Runner {
 public:
  size_t appetite() const override { return appetite_; }
  bool admit(Task& task) override;
  std::vector<Task*> step() override;
  void cancel(Task& task) override;

 protected:
  struct CostPerSample {
    double operations;
    double bytes;
  };
  OnePassRunner(const Ops& ops, const RunnerOptions& options, CostPerSample cost);

  // Every task has at least one frame.
  virtual void run(std::span<Task* const> tasks) = 0;

 private:
  size_t appetite_;
  std::vector<Task*> tasks_;
  size_t samples_ = 0;
};

// Immutable once loaded. It must not outlive its Ops.
class Model {
 public:
  virtual ~Model() = default;
  virtual std::unique_ptr<Runner> make_runner(const RunnerOptions& options) const = 0;
};

struct Abilities {
  std::vector<std::string> languages;
  int64_t longest_piece = 0;     // samples
  bool pads_pieces = false;      // a short piece costs as much as the longest, so pack them
  bool shares_language = false;  // an input's pieces should be told one language
  bool can_skip_normalization = false;
  bool can_prompt = false;
  bool can_translate = false;
  int most_beams = 1;
  bool can_list_tokens = false;
  bool can_read_features = false;
  bool has_vocabulary = true;          // without one, it gives token ids but no text
  bool misjudges_short_pieces = true;  // so their language is better taken from their neighbours
};

class Recognizer : public Model {
 public:
  virtual const Abilities& abilities() const = 0;
};

std::exception_ptr non_finite_error();

// Drives an idle runner until `task` is finished, and throws its error if it has one.
void run_alone(Runner& runner, Task& task);

}  // namespace harken
