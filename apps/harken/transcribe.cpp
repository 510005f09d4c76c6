// Each input is transcribed by a call on a thread of its own. So they are decoded in parallel, the
// library batches across them, and each is written as soon as it is done.
#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "base/error.h"
#include "harken/outputs.h"
#include "harken/system.h"

namespace harken::app {
namespace {

constexpr int kMostThreads = 64;
// Large files fill the device by themselves, and finish sooner one after another.
constexpr uint64_t kBytesPerInput = 4 << 20;

std::string counted(size_t count, const char* noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

class Run {
 public:
  Run(const ModelArguments& model, const TranscribeArguments& arguments, Console& console)
      : model_arguments_(model),
        arguments_(arguments),
        console_(console),
        request_(arguments.request),
        inputs_(gather_inputs(arguments.inputs)),
        outputs_(arguments, inputs_) {
    for (const InputFile& input : inputs_.files) bytes_to_do_ += weight_of(input);
  }

  int finish() {
    if (inputs_.files.empty()) {
      throw std::runtime_error("there is no audio or video among the " +
                               counted(inputs_.skipped, "file") + " that were found");
    }
    work();
    for (std::thread& helper : helpers_) helper.join();
    console_.clear_bar();
    if (fatal_) std::rethrow_exception(fatal_);
    if (inputs_.has_folder || kept_ > 0) console_.inform(summary());
    return failures_ > 0 ? 1 : 0;
  }

 private:
  // One input's call.
  struct Turn {
    Run& run;
    const InputFile& input;
    double share_done = 0;
    double seconds_done = 0;
    bool has_printed = false;
    std::exception_ptr failure;  // of a callback, which must not throw
  };

  static double weight_of(const InputFile& input) { return static_cast<double>(input.bytes) + 1; }

  void work() {
    for (std::optional<size_t> index; (index = take_next());) {
      Turn turn = {*this, inputs_.files[*index]};
      try {
        const std::string text = attempt(turn, *index);
        const std::lock_guard lock(mutex_);
        print_in_order(*index, text);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        if (!fatal_) fatal_ = std::current_exception();
      }
      const std::lock_guard lock(mutex_);
      bytes_done_ += (1 - turn.share_done) * weight_of(turn.input);
      open_bytes_ -= turn.input.bytes;
      room_.notify_all();
    }
  }

  std::optional<size_t> take_next() {
    std::unique_lock lock(mutex_);
    room_.wait(lock, [&] { return open_bytes_ <= most_open_bytes_; });
    if (fatal_ || next_ == inputs_.files.size()) return std::nullopt;
    open_bytes_ += inputs_.files[next_].bytes;
    return next_++;
  }

  // Returns what goes to standard output. Throws only what must end the whole run.
  std::string attempt(Turn& turn, size_t index) {
    bool input_is_at_fault = true;
    try {
      const std::vector<Target> targets = outputs_.targets(index);
      if (targets.empty()) {
        ++kept_;
        return "";
      }
      // The audio comes first, so that a mistyped name costs no download.
      const Audio audio = open(turn.input);
      input_is_at_fault = false;
      if (!model_) load();
      input_is_at_fault = true;
      return deliver(turn, model_->transcribe(audio, options_for(turn)), targets);
    } catch (const Exception& error) {
      if (turn.failure) std::rethrow_exception(turn.failure);
      if (turn.has_printed && !is_terminal(stdout)) print("\n");
      const harken_status cause = error.status();
      if (!input_is_at_fault || (cause != HARKEN_FILE_ERROR && cause != HARKEN_BAD_AUDIO)) throw;
      console_.complain("error", error.what());
    } catch (const Error& error) {
      console_.complain("error", error.what());
    }
    ++failures_;
    return "";
  }

  Audio open(const InputFile& input) const {
    harken_audio_options options = {.track = arguments_.audio_track,
                                    .split_channels = arguments_.split_channels ? 1 : 0};
    if (input.is_standard_input()) {
      options.read = read_standard_input;
      options.name = "standard input";
    } else {
      options.path = input.name.c_str();
    }
    return Audio::open(options);
  }

  // Until this has run, there is only one thread.
  void load() {
    model_ = load_model(model_arguments_, console_);
    const size_t concurrency = harken_model_concurrency(model_->get());
    most_open_bytes_ = concurrency * kBytesPerInput;
    const size_t count =
        std::min({inputs_.files.size() - next_, concurrency - 1, size_t{kMostThreads}});
    while (helpers_.size() < count) helpers_.emplace_back(&Run::work, this);
  }

  harken_transcribe_options options_for(Turn& turn) const {
    const bool is_plain_text = outputs_.formats() == std::vector<std::string>{"txt"};
    harken_transcribe_options options = request_.options;
    options.no_word_times = is_plain_text ? 1 : 0;
    options.user_data = &turn;
    options.progress = on_progress;
    if (is_plain_text && !outputs_.are_files() && inputs_.files.size() == 1) {
      options.segment = on_segment;
    }
    return options;
  }

  std::string deliver(const Turn& turn, const Result& result,
                      const std::vector<Target>& targets) const {
    if (turn.failure) std::rethrow_exception(turn.failure);
    if (turn.has_printed) return is_terminal(stdout) || arguments_.split_channels ? "" : "\n";
    for (const Target& target : targets) {
      const std::string_view text = result.format(target.format, arguments_.cues);
      if (target.path.empty()) return std::string(text);
      outputs_.write(target.path, text);
    }
    return "";
  }

  // Line N of the output belongs to input N, even if that is silent or faulty.
  void print_in_order(size_t index, const std::string& text) {
    if (outputs_.are_files()) return;
    unprinted_[index] = text.empty() && inputs_.files.size() > 1 ? "\n" : text;
    for (; unprinted_.contains(printed_); ++printed_) {
      console_.print(unprinted_.extract(printed_).mapped());
    }
  }

  // A terminal gets a line for each segment, which leaves the last line free for the bar.
  static void on_segment(void* user_data, size_t /*input*/, const harken_segment* segment,
                         const char* added_text) {
    Turn& turn = *static_cast<Turn*>(user_data);
    turn.has_printed = true;
    try {
      turn.run.console_.print(segment->channel > 0
                                  ? concat('[', segment->channel, "] ", segment->text, '\n')
                              : is_terminal(stdout) ? concat(segment->text, '\n')
                                                    : added_text);
    } catch (...) {
      turn.failure = std::current_exception();
    }
  }

  static int32_t on_progress(void* user_data, const harken_progress* progress) {
    Turn& turn = *static_cast<Turn*>(user_data);
    Run& run = turn.run;
    const std::lock_guard lock(run.mutex_);
    if (progress->activity == HARKEN_DOWNLOADING) {
      Console::on_progress(&run.console_, progress);
    } else {
      const bool has_end = progress->total > 0;
      const double share = has_end ? std::min(progress->done / progress->total, 1.0) : 0;
      run.bytes_done_ += (share - std::exchange(turn.share_done, share)) * weight_of(turn.input);
      run.seconds_done_ += progress->done - std::exchange(turn.seconds_done, progress->done);
      const bool is_known = has_end || run.inputs_.files.size() > 1;
      run.console_.show_transcribing(
          run.seconds_done_,
          is_known ? std::optional(run.bytes_done_ / run.bytes_to_do_) : std::nullopt);
    }
    return run.fatal_ || turn.failure ? 1 : 0;
  }

  std::string summary() const {
    std::string text = "transcribed " + counted(inputs_.files.size() - kept_ - failures_, "file");
    if (failures_ > 0) text += concat("; ", failures_.load(), " failed");
    if (kept_ > 0) text += "; kept the results of " + counted(kept_, "file");
    if (inputs_.skipped > 0)
      text += "; skipped " + counted(inputs_.skipped, "file") + " with no sound";
    return text;
  }

  const ModelArguments& model_arguments_;
  const TranscribeArguments& arguments_;
  Console& console_;
  const RequestOptions request_;
  const Inputs inputs_;
  const Outputs outputs_;
  std::optional<Model> model_;
  std::vector<std::thread> helpers_;
  std::atomic<size_t> failures_ = 0;
  std::atomic<size_t> kept_ = 0;

  std::mutex mutex_;  // for all below
  std::condition_variable room_;
  size_t next_ = 0;
  uint64_t open_bytes_ = 0;
  uint64_t most_open_bytes_ = 0;
  std::exception_ptr fatal_;
  std::map<size_t, std::string> unprinted_;
  size_t printed_ = 0;
  double bytes_to_do_ = 0;
  double bytes_done_ = 0;
  double seconds_done_ = 0;
};

}  // namespace

int transcribe(const ModelArguments& model, const TranscribeArguments& arguments,
               Console& console) {
  const harken_cue_options cues = sized(arguments.cues);
  check(harken_check_format("srt", &cues));
  if (std::ranges::count(arguments.inputs, "-") > 1) {
    throw UsageError("standard input can be read only once. Give - once.");
  }
  return Run(model, arguments, console).finish();
}

}  // namespace harken::app
