#include "models/whisper/runner.h"

#include <algorithm>
#include <cmath>
#include <list>
#include <utility>

#include "audio/power.h"
#include "models/whisper/decoder.h"
#include "models/whisper/device_hotwords.h"
#include "models/whisper/encoder.h"
#include "models/whisper/prompt.h"
#include "models/whisper/reading.h"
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
        .shares_language = config.languages.size() > 1,
        .can_prompt = true,
        .can_translate = config.can_translate(),
        .most_beams = Search::kMostBeams};
  }

  const Abilities& abilities() const override { return can; }
  std::unique_ptr<Runner> make_runner(const RunnerOptions& options) const override;

  WhisperDescription description;
  WhisperParameters parameters;
  Abilities can;
};

// Caches of one size. Freeing one would void every recording, so they are kept.
class CachePool {
 public:
  CachePool(Ops& ops, size_t bytes) : ops_(ops), bytes_(bytes) {}

  void fill(std::vector<Buffer>& caches, size_t count) {
    while (caches.size() < count) {
      if (spares_.empty()) spares_.push_back(ops_.allocate(bytes_));
      caches.push_back(std::move(spares_.back()));
      spares_.pop_back();
    }
  }
  void take_back(std::vector<Buffer>& caches) {
    std::ranges::move(caches, std::back_inserter(spares_));
  }

 private:
  Ops& ops_;
  size_t bytes_;
  std::vector<Buffer> spares_;
};

// A task on its way. It keeps its caches through listening, every attempt and alignment.
struct Window {
  enum Stage { kToEncode, kToPrompt, kToDecode, kFinished };

  Task* task;
  int beams;  // of its first attempt; the others sample, with one
  std::vector<Buffer> sound_cache;
  std::vector<Buffer> text_caches;
  Stage stage = kToEncode;
  int64_t offset = 0;  // into the task's samples: what lies before has been read
  std::span<const float> samples;
  Evidence evidence;
  DecoderRow prompt_end;
  int attempts = 0;  // that have ended
  Search search;     // plain decoding has only its first hypothesis
  Attempt latest;
  Attempt best;

  WindowSound sound() const { return {samples, sound_cache[0].get(), text_caches[0].get()}; }

  // How many beams the present attempt searches with; 0 if it only takes each best token.
  int searched_beams() const {
    if (beams > 1 && attempts == 0) return beams;
    return search.hotwords.states != nullptr ? 1 : 0;
  }

  DecoderRow next_row(int beam) const {
    const Hypothesis& hypothesis = search.beams[beam];
    DecoderRow row = prompt_end;
    row.text = text_caches[beam].get();
    if (hypothesis.parent != beam) row.source = text_caches[hypothesis.parent].get();
    if (hypothesis.count > 0) row.token = hypothesis.tokens[hypothesis.count - 1];
    row.position = hypothesis.status == Hypothesis::kRunning ? row.position + hypothesis.count
                                                             : DecoderRow::kIdle;
    return row;
  }

  bool is_running() const {
    return std::ranges::count(search.beams, Hypothesis::kRunning, &Hypothesis::status) > 0;
  }
};

using Windows = std::vector<Window*>;

template <class Test>
Windows those_of(const Windows& windows, Test test) {
  Windows found;
  std::ranges::copy_if(windows, std::back_inserter(found),
                       [&](Window* window) { return test(*window); });
  return found;
}

class WhisperRunner final : public Runner {
 public:
  WhisperRunner(const Whisper& model, const RunnerOptions& options)
      : model_(model),
        config_(model.description.config),
        workspace_(model.parameters.ops, options.tap),
        encoder_(model.parameters, workspace_),
        decoder_(model.parameters, workspace_),
        prompter_(model.description),
        hotwords_(model.parameters.ops, model.description),
        sound_caches_(model.parameters.ops, model.parameters.sound_cache_bytes()),
        text_caches_(model.parameters.ops, model.parameters.text_cache_bytes()) {
    const Ops& ops = model.parameters.ops;
    const bool on_gpu = ops.traits().asynchronous;
    memory_ = std::min(options.memory_bytes, ops.free_memory() / 2);
    const double in_one_step =
        options.step_seconds * ops.traits().operations_per_second / encoder_.operations();
    // Eight windows fill a large GPU, and the memory is better spent on decoding more at once.
    encoder_batch_ = std::clamp<size_t>(
        std::min(static_cast<size_t>(in_one_step), memory_ / 4 / encoder_.bytes()), 1, 8);
    const size_t lanes = ops.traits().lanes;
    if (encoder_batch_ > lanes) encoder_batch_ -= encoder_batch_ % lanes;
    encoded_in_a_step_ =
        std::max<size_t>(static_cast<size_t>(in_one_step) / encoder_batch_, 1) * encoder_batch_;
    // On a CPU, more windows would gain little, and delay the first one's text.
    most_windows_ = std::clamp<size_t>(memory_ / cache_bytes(1), 1, on_gpu ? 64 : 4);
    steps_per_wait_ = on_gpu && !options.tap ? 8 : 1;
  }

  size_t appetite() const override { return most_windows_ * config_.window_samples(); }

  bool admit(Task& task) override {
    const int beams = beams_for(task.request);
    size_t bytes = cache_bytes(beams);
    for (const Window& window : windows_) bytes += cache_bytes(window.beams);
    if (!windows_.empty() && (windows_.size() == most_windows_ || bytes > memory_)) return false;
    windows_.push_back({.task = &task, .beams = beams});
    advance(windows_.back(), 0);
    return true;
  }

  std::vector<Task*> step() override {
    // Encoding comes first, so that as many windows as possible are decoded together.
    if (Windows waiting = at_stage(Window::kToEncode); !waiting.empty()) {
      waiting.resize(std::min(waiting.size(), encoded_in_a_step_));
      begin(waiting);
    } else {
      decode(at_stage(Window::kToDecode));
    }
    start_attempts(at_stage(Window::kToPrompt));
    std::vector<Task*> finished;
    for (const Window* window : at_stage(Window::kFinished)) finished.push_back(window->task);
    for (Task* task : finished) cancel(*task);
    return finished;
  }

  void cancel(Task& task) override {
    const auto window = std::ranges::find(windows_, &task, &Window::task);
    if (window == windows_.end()) return;
    sound_caches_.take_back(window->sound_cache);
    text_caches_.take_back(window->text_caches);
    windows_.erase(window);
  }

 private:
  bool has_fixed_rate() const { return config_.tokens_per_second > 0; }

  static bool has_hotwords(const Request& request) {
    return !request.listen_only && request.hotwords && !request.hotwords->empty();
  }

  static int beams_for(const Request& request) {
    // One beam cannot go back on a hotword that it has begun, nor wait to see if one is coming.
    constexpr int kBeamsForHotwords = 5;
    if (request.listen_only) return 1;
    if (request.beams <= 0) return has_hotwords(request) ? kBeamsForHotwords : 1;
    return std::min(request.beams, Search::kMostBeams);
  }

  size_t cache_bytes(int beams) const {
    return model_.parameters.sound_cache_bytes() + beams * model_.parameters.text_cache_bytes();
  }

  Windows at_stage(Window::Stage stage) {
    Windows found;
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

  void begin(const Windows& windows) {
    std::vector<WindowSound> sounds;
    for (Window* window : windows) {
      sound_caches_.fill(window->sound_cache, 1);
      text_caches_.fill(window->text_caches, window->beams);
      sounds.push_back(window->sound());
    }
    encoder_.encode(sounds, encoder_batch_);
    const std::vector<FirstImpression> impressions = decoder_.listen(sounds);
    for (size_t i = 0; i < windows.size(); ++i) {
      windows[i]->attempts = 0;
      if (take_impression(*windows[i], impressions[i])) windows[i]->stage = Window::kToPrompt;
    }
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

  void start_attempts(const Windows& windows) {
    std::vector<DecoderRow> rows;
    for (Window* window : windows) {
      const Request& request = window->task->request;
      const std::string& language = window->task->hearing.language;
      std::vector<int> tokens = prompter_.context(request, language);
      const int listened = tokens.empty() ? 1 : 0;  // the start token is then at position 0 already
      std::ranges::copy(
          prompter_.instructions(request, language, model_.parameters.rules.with_times != 0),
          std::back_inserter(tokens));
      const int last = static_cast<int>(tokens.size()) - 1;
      for (int at = listened; at < last; ++at) rows.push_back(window->sound().row(tokens[at], at));
      window->prompt_end = window->sound().row(tokens[last], last);
      reset_search(*window);
      window->stage = Window::kToDecode;
    }
    decoder_.prompt(rows);
  }

  void reset_search(Window& window) {
    constexpr int kAroundScript = 5;  // the instructions and the end token, for alignment
    int limit =
        std::min(Hypothesis::kCapacity,
                 config_.decoder.positions - std::max(window.prompt_end.position, kAroundScript));
    if (has_fixed_rate()) {
      const double tokens = config_.tokens_per_second * window.samples.size() / kSampleRate;
      limit = std::clamp(static_cast<int>(std::lround(tokens)), 1, limit);
    }
    Search& search = window.search = {};
    const Request& request = window.task->request;
    if (has_hotwords(request)) search.hotwords = hotwords_.steps(request.hotwords);
    for (Hypothesis& hypothesis : search.beams) hypothesis.status = Hypothesis::kVacant;
    search.beams[0] = {.limit = limit,
                       .may_end = has_fixed_rate() ? 0 : 1,
                       .temperature = static_cast<float>(window.attempts) / (kAttempts - 1),
                       .seed = static_cast<uint32_t>(window.attempts)};
  }

  void decode(const Windows& windows) {
    for (int beams = 0; beams <= Search::kMostBeams; ++beams) {
      const Windows alike =
          those_of(windows, [&](const Window& window) { return window.searched_beams() == beams; });
      if (!alike.empty()) extend(alike, beams);
    }

    Windows ended;
    for (Window* window :
         those_of(windows, [](const Window& window) { return !window.is_running(); })) {
      const Hypothesis& result =
          window->searched_beams() > 0 ? window->search.best : window->search.beams[0];
      if (result.status == Hypothesis::kNonFinite) {
        fail_window(*window);
        continue;
      }
      window->task->hearing.token_count += result.count;
      window->latest = make_attempt(result, config_);
      ended.push_back(window);
    }
    align(those_of(ended,
                   [&](const Window& window) {
                     return !has_fixed_rate() && repeats_a_phrase(window.latest);
                   }),
          &Window::latest);
    const Windows settled = those_of(ended, [&](Window& window) { return weigh_attempt(window); });
    align(those_of(settled,
                   [](const Window& window) {
                     return window.task->request.word_times &&
                            window.best.places.size() != window.best.text.size();
                   }),
          &Window::best);
    for (Window* window : settled) record(*window);
  }

  void extend(const Windows& windows, int searched_beams) {
    std::vector<DecoderRow> rows;
    int most_left = 0;
    for (const Window* window : windows) {
      for (int beam = 0; beam < std::max(searched_beams, 1); ++beam) {
        const Hypothesis& hypothesis = window->search.beams[beam];
        rows.push_back(window->next_row(beam));
        if (hypothesis.status == Hypothesis::kRunning)
          most_left = std::max(most_left, hypothesis.limit - hypothesis.count);
      }
    }
    const int steps = std::min(steps_per_wait_, most_left);
    if (searched_beams == 0) {
      std::vector<Hypothesis> hypotheses;
      for (const Window* window : windows) hypotheses.push_back(window->search.beams[0]);
      decoder_.extend(hypotheses, rows, steps);
      for (size_t i = 0; i < windows.size(); ++i) windows[i]->search.beams[0] = hypotheses[i];
    } else {
      std::vector<Search> searches;
      for (const Window* window : windows) searches.push_back(window->search);
      decoder_.extend(searches, rows, searched_beams, steps);
      for (size_t i = 0; i < windows.size(); ++i) windows[i]->search = searches[i];
    }
  }

  // Gives that attempt of each window its places.
  void align(std::span<Window* const> windows, Attempt Window::*which) {
    for (size_t first = 0; first < windows.size(); first += encoder_batch_) {
      const auto batch = windows.subspan(first, std::min(encoder_batch_, windows.size() - first));
      std::vector<WhisperDecoder::Script> scripts;
      for (const Window* window : batch) {
        std::vector<int> tokens =
            prompter_.instructions(window->task->request, window->task->hearing.language, false);
        std::ranges::copy((window->*which).text, std::back_inserter(tokens));
        tokens.push_back(config_.end_token);
        scripts.push_back({window->sound(), std::move(tokens)});
      }
      const std::vector<Affinity> affinities = decoder_.align(scripts);
      for (size_t i = 0; i < batch.size(); ++i) {
        Attempt& attempt = batch[i]->*which;
        const auto count = static_cast<int>(attempt.text.size());
        // A row attends to the token that it predicts, which is the next.
        attempt.places = place_tokens(
            affinities[i], static_cast<int>(scripts[i].tokens.size()) - count - 2, count);
      }
    }
  }

  Verdict verdict_on(const Window& window) const {
    return has_fixed_rate() ? Verdict::kSpeech : judge(window.evidence, window.best);
  }

  // Returns whether the window's best attempt is to be recorded.
  bool weigh_attempt(Window& window) const {
    const Attempt attempt =
        has_fixed_rate() ? window.latest : without_loops(window.latest, model_.description);
    if (window.attempts++ == 0 || attempt.acceptable() || attempt.better_than(window.best)) {
      window.best = attempt;
    }
    const Verdict verdict = verdict_on(window);
    if (verdict == Verdict::kNoSpeech || window.task->request.listen_only) {
      pass_over(window, verdict);
      return false;
    }
    if (attempt.acceptable() || window.attempts == kAttempts || has_fixed_rate()) return true;
    window.stage = Window::kToPrompt;
    return false;
  }

  void record(Window& window) const {
    Task& task = *window.task;
    Reading reading = read_window(window.best, window.samples, model_.description,
                                  {.words = task.request.word_times,
                                   .chinese = writes_chinese(task.request, task.hearing.language)});
    const double offset_seconds = static_cast<double>(window.offset) / kSampleRate;
    for (Passage& passage : reading.passages) {
      passage.start += window.offset;
      passage.end += window.offset;
      for (Word& word : passage.words) {
        word.start_seconds += offset_seconds;
        word.end_seconds += offset_seconds;
      }
      task.hearing.passages.push_back(std::move(passage));
      task.hearing.verdict = std::max(task.hearing.verdict, verdict_on(window));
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
  Workspace workspace_;
  WhisperEncoder encoder_;
  WhisperDecoder decoder_;
  Prompter prompter_;
  DeviceHotwords hotwords_;
  CachePool sound_caches_;
  CachePool text_caches_;
  size_t memory_;
  size_t encoder_batch_;
  size_t encoded_in_a_step_;
  size_t most_windows_;
  int steps_per_wait_;
  std::list<Window> windows_;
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
