#include "models/whisper/runner.h"

#include <algorithm>
#include <cmath>
#include <list>
#include <utility>

#include "audio/power.h"
#include "models/whisper/network.h"
#include "models/whisper/verdict.h"

namespace harken {
namespace {

constexpr int kAttempts = 6;  // at temperatures 0, 0.2 ... 1
constexpr int64_t kShortestSound = kSampleRate / 10;

struct Whisper final : Recognizer {
  Whisper(Ops& ops, const WhisperSource& source, Precision precision, bool timestamps)
      : description(source.description), parameters(ops, source, precision, timestamps) {
    const WhisperConfig& config = description.config;
    can = {
        .languages = config.languages.empty() ? std::vector<std::string>{"en"} : config.languages,
        .longest_piece = config.window_samples(),
        .pads_pieces = true,
        .shares_language = config.languages.size() > 1};
  }

  const Abilities& abilities() const override { return can; }
  std::unique_ptr<Runner> make_runner(const RunnerOptions& options) const override;

  WhisperDescription description;
  WhisperParameters parameters;
  Abilities can;
};

// A task on its way. It keeps one cache through listening, decoding and every retry.
struct Window {
  enum Stage { kToEncode, kToDecode, kFinished };

  Task* task;
  Buffer cache;
  Stage stage = kToEncode;
  int64_t offset = 0;  // into the task's samples: what lies before has been read
  std::span<const float> samples;
  Evidence evidence;
  DecoderRow prompt_end;
  int attempt = 0;
  Hypothesis hypothesis;
  Attempt best;
};

class WhisperRunner final : public Runner {
 public:
  WhisperRunner(const Whisper& model, const RunnerOptions& options)
      : model_(model), config_(model.description.config), network_(model.parameters, options.tap) {
    const Ops& ops = model.parameters.ops;
    const bool on_gpu = ops.traits().asynchronous;
    const size_t memory = std::min(options.memory_bytes, ops.free_memory() / 2);
    const double in_one_step =
        options.step_seconds * ops.traits().operations_per_second / network_.encoder_operations();
    // Eight windows fill a large GPU, and the memory is better spent on decoding more at once.
    encoder_batch_ = std::clamp<size_t>(
        std::min(static_cast<size_t>(in_one_step), memory / 8 / network_.encoder_bytes()), 1, 8);
    // On a CPU, more windows would gain little, and delay the first one's text.
    most_windows_ = std::clamp<size_t>(memory / model.parameters.cache_bytes(), 1, on_gpu ? 64 : 4);
    steps_per_wait_ = on_gpu && !options.tap ? 8 : 1;
  }

  size_t appetite() const override { return most_windows_ * config_.window_samples(); }

  bool admit(Task& task) override {
    if (windows_.size() == most_windows_) return false;
    windows_.push_back({.task = &task});
    advance(windows_.back(), 0);
    return true;
  }

  std::vector<Task*> step() override {
    // Encoding comes first, so that as many windows as possible are decoded together.
    if (const auto waiting = at_stage(Window::kToEncode); !waiting.empty()) {
      begin(std::span(waiting).first(std::min(waiting.size(), encoder_batch_)));
    } else if (const auto decoding = at_stage(Window::kToDecode); !decoding.empty()) {
      decode(decoding);
    }
    std::vector<Task*> finished;
    for (const Window* window : at_stage(Window::kFinished)) finished.push_back(window->task);
    for (Task* task : finished) cancel(*task);
    return finished;
  }

  void cancel(Task& task) override {
    const auto window = std::ranges::find(windows_, &task, &Window::task);
    if (window == windows_.end()) return;
    if (window->cache) spare_caches_.push_back(std::move(window->cache));
    windows_.erase(window);
  }

 private:
  bool has_fixed_rate() const { return config_.tokens_per_second > 0; }

  std::vector<Window*> at_stage(Window::Stage stage) {
    std::vector<Window*> found;
    for (Window& window : windows_) {
      if (window.stage == stage) found.push_back(&window);
    }
    return found;
  }

  void advance(Window& window, int64_t consumed) const {
    window.offset += consumed;
    const auto rest = window.task->samples.subspan(window.offset);
    window.samples = rest.first(std::min<size_t>(rest.size(), config_.window_samples()));
    window.stage = window.samples.size() < kShortestSound ? Window::kFinished : Window::kToEncode;
  }

  Buffer take_cache() {
    if (spare_caches_.empty())
      return model_.parameters.ops.allocate(model_.parameters.cache_bytes());
    Buffer cache = std::move(spare_caches_.back());
    spare_caches_.pop_back();
    return cache;
  }

  void begin(std::span<Window* const> windows) {
    std::vector<WhisperNetwork::Sound> sounds;
    for (Window* window : windows) {
      if (!window->cache) window->cache = take_cache();
      sounds.push_back({window->samples, window->cache.get()});
    }
    network_.encode(sounds);
    const std::vector<FirstImpression> impressions = network_.listen(sounds);

    std::vector<DecoderRow> prompts;
    for (size_t i = 0; i < windows.size(); ++i) {
      Window& window = *windows[i];
      if (!take_impression(window, impressions[i])) continue;
      const std::vector<int> tokens = prompt(window.task->hearing.language);
      const int last = static_cast<int>(tokens.size()) - 1;
      for (int at = 1; at < last; ++at) prompts.push_back({window.cache.get(), tokens[at], at});
      window.prompt_end = {window.cache.get(), tokens[last], last};
      start_attempt(window, 0);
    }
    network_.prompt(prompts);
  }

  // Returns whether the window is to be decoded.
  bool take_impression(Window& window, const FirstImpression& impression) const {
    Task& task = *window.task;
    if (!std::isfinite(impression.no_speech)) {
      fail_window(window);
      return false;
    }
    const auto best = std::ranges::max_element(impression.languages);
    const bool multilingual = best != impression.languages.end();
    if (task.hearing.passages.empty()) {
      for (size_t i = 0; task.request.language.empty() && i < impression.languages.size(); ++i) {
        task.hearing.language_probabilities[config_.languages[i]] = impression.languages[i];
      }
      task.hearing.language = task.request.language.empty()
                                  ? model_.can.languages[best - impression.languages.begin()]
                                  : task.request.language;
    }
    if (has_fixed_rate()) return true;

    window.evidence = {impression.no_speech, multilingual ? *best : 0,
                       loud_seconds(window.samples)};
    const std::optional<Verdict> verdict = judge_unheard(window.evidence);
    if (verdict != Verdict::kNoSpeech && !(verdict && task.request.listen_only)) return true;
    pass_over(window, *verdict);
    return false;
  }

  std::vector<int> prompt(const std::string& language) const {
    std::vector<int> tokens = {config_.start_token()};
    if (!config_.languages.empty()) {
      const auto index = std::ranges::find(config_.languages, language) - config_.languages.begin();
      tokens.push_back(config_.start_token() + 1 + static_cast<int>(index));
      tokens.push_back(config_.transcribe_token());
    }
    if (model_.parameters.rules.with_times == 0) tokens.push_back(config_.no_times_token());
    return tokens;
  }

  void start_attempt(Window& window, int attempt) const {
    int limit =
        std::min(Hypothesis::kCapacity, config_.decoder.positions - window.prompt_end.position);
    if (has_fixed_rate()) {
      const double tokens = config_.tokens_per_second * window.samples.size() / kSampleRate;
      limit = std::clamp(static_cast<int>(std::lround(tokens)), 1, limit);
    }
    window.stage = Window::kToDecode;
    window.attempt = attempt;
    window.hypothesis = {.limit = limit,
                         .may_end = has_fixed_rate() ? 0 : 1,
                         .temperature = static_cast<float>(attempt) / (kAttempts - 1),
                         .seed = static_cast<uint32_t>(attempt)};
  }

  void decode(std::span<Window* const> windows) {
    std::vector<Hypothesis> hypotheses;
    std::vector<DecoderRow> rows;
    int most_left = 0;
    for (const Window* window : windows) {
      const Hypothesis& hypothesis = hypotheses.emplace_back(window->hypothesis);
      DecoderRow& row = rows.emplace_back(window->prompt_end);
      if (hypothesis.count > 0) row.token = hypothesis.tokens[hypothesis.count - 1];
      row.position += hypothesis.count;
      most_left = std::max(most_left, hypothesis.limit - hypothesis.count);
    }
    network_.extend(hypotheses, rows, std::min(steps_per_wait_, most_left));
    for (size_t i = 0; i < windows.size(); ++i) {
      windows[i]->hypothesis = hypotheses[i];
      if (hypotheses[i].status == Hypothesis::kNonFinite) {
        fail_window(*windows[i]);
      } else if (hypotheses[i].status != Hypothesis::kRunning) {
        end_attempt(*windows[i]);
      }
    }
  }

  void end_attempt(Window& window) const {
    const Attempt attempt = assess(window.hypothesis, model_.description);
    Task& task = *window.task;
    task.hearing.token_count += window.hypothesis.count;
    if (window.attempt == 0 || attempt.acceptable() || attempt.better_than(window.best)) {
      window.best = attempt;
    }
    const Verdict verdict =
        has_fixed_rate() ? Verdict::kSpeech : judge(window.evidence, window.best);
    if (verdict == Verdict::kNoSpeech || task.request.listen_only)
      return pass_over(window, verdict);
    if (!attempt.acceptable() && window.attempt + 1 < kAttempts && !has_fixed_rate()) {
      return start_attempt(window, window.attempt + 1);
    }

    Reading reading = read_window(window.best.tokens, window.samples, model_.description);
    for (Passage& passage : reading.passages) {
      passage.start += window.offset;
      passage.end += window.offset;
      task.hearing.passages.push_back(std::move(passage));
      task.hearing.verdict = std::max(task.hearing.verdict, verdict);
    }
    advance(window, has_fixed_rate() ? std::ssize(window.samples) : reading.consumed);
  }

  // Moves on without the window's text.
  void pass_over(Window& window, Verdict verdict) const {
    Hearing& hearing = window.task->hearing;
    hearing.verdict = std::max(hearing.verdict, verdict);
    advance(window, std::ssize(window.samples));
  }

  static void fail_window(Window& window) {
    window.task->error = non_finite_error();
    window.stage = Window::kFinished;
  }

  const Whisper& model_;
  const WhisperConfig& config_;
  WhisperNetwork network_;
  size_t encoder_batch_;
  size_t most_windows_;
  int steps_per_wait_;
  std::list<Window> windows_;
  std::vector<Buffer> spare_caches_;
};

std::unique_ptr<Runner> Whisper::make_runner(const RunnerOptions& options) const {
  return std::make_unique<WhisperRunner>(*this, options);
}

}  // namespace

std::unique_ptr<Recognizer> load_whisper(Ops& ops, const WhisperSource& source, Precision precision,
                                         bool timestamps) {
  return std::make_unique<Whisper>(ops, source, precision, timestamps);
}

}  // namespace harken
