#include "pipeline/live.h"

#include <algorithm>
#include <utility>

#include "text/unicode.h"

namespace harken {
namespace {

using Kind = LiveEvent::Kind;

constexpr const char* kName = "the live audio";

Segment between(int64_t start, int64_t end) { return {seconds(start), seconds(end)}; }

}  // namespace

Live::Live(Engine& engine, const Request& request, Script script, const LiveOptions& options,
           const Observer& observer)
    : engine_(engine),
      script_(script),
      options_(options),
      observer_{observer.on_log,
                [this, report = observer.on_progress](const Progress& now) {
                  return !is_cancelled_ && (!report || report(now));
                }},
      resampler_(kName, {}),
      client_(engine.scheduler()),
      job_(engine, client_, SampleStream::live(), request, observer_,
           Endpointer(options.pause_ms / 10)) {
  check_sound_limits(kName, options.sample_rate, options.channels);
  if (options.partial_ms) {
    partials_.emplace(client_, request, int64_t{*options.partial_ms} * kSampleRate / 1000);
  }
  job_.on_speech = [this](const Speech& speech) {
    if (!started_at_) start(speech.start);
    stop(speech.start, speech.end);
    awaited_.push_back({utterance_++});
  };
}

void Live::check_cancelled() const {
  if (is_cancelled_) fail(ErrorCode::kCancelled, "cancelled");
}

void Live::push(std::span<const float> samples) {
  const size_t channels = options_.channels;
  check_cancelled();
  if (samples.size() % channels != 0) {
    fail(ErrorCode::kInvalidArgument, samples.size(), " samples do not divide among ", channels,
         " channels. Push the same count for each channel.");
  }
  std::unique_lock lock(mutex_);
  if (is_finished_) fail(ErrorCode::kInvalidArgument, kName, " has been finished. Open another.");
  // All is mixed before any is converted, so that a push that is refused leaves no trace.
  Mixer mixer = mixer_;
  MonoSound sound;
  mixer.append_live(samples, options_.channels, options_.sample_rate, sound);
  const size_t before = inbox_.size();
  resampler_.convert(sound, inbox_);
  mixer_ = std::move(mixer);
  pushed_ += static_cast<int64_t>(inbox_.size() - before);
  const bool has_work = pushed_ >= wake_at_;
  lock.unlock();
  if (has_work) client_.wake();
}

void Live::finish() {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(is_finished_, true)) return;
    resampler_.finish(inbox_);
  }
  client_.wake();
}

void Live::cancel() {
  is_cancelled_ = true;
  client_.wake();
}

double Live::backlog_seconds() const { return seconds(std::max<int64_t>(pushed_ - examined_, 0)); }

std::optional<LiveEvent> Live::next(std::chrono::steady_clock::time_point deadline) {
  check_cancelled();
  while (events_.empty()) {
    if (failure_) std::rethrow_exception(failure_);
    if (job_.finished()) return LiveEvent{Kind::kEnd, utterance_};
    try {
      if (advance() || !events_.empty() || !may_sleep()) continue;
    } catch (...) {
      failure_ = std::current_exception();
      continue;
    }
    const auto left = deadline - std::chrono::steady_clock::now();
    if (left <= left.zero()) return std::nullopt;
    client_.wait(std::min(std::chrono::ceil<std::chrono::milliseconds>(left),
                          std::chrono::milliseconds(std::chrono::hours(1))));
    check_cancelled();
  }
  LiveEvent event = std::move(events_.front());
  events_.pop_front();
  return event;
}

bool Live::advance() {
  take_sound();
  const bool progressed = job_.advance(finals_);
  const SpeechFinder& finder = job_.finder();
  if (finder.is_in_speech() && !started_at_) start(finder.position());
  if (!finder.is_in_speech() && started_at_) {
    awaited_.push_back({utterance_, between(*started_at_, *started_at_)});
    stop(*started_at_, *started_at_);
    ++utterance_;
  }
  deliver_finals();
  if (partials_) advance_partials();
  client_.flush();
  examined_ = finder.examined();
  engine_.announce_moves(observer_);
  return progressed;
}

void Live::take_sound() {
  SampleStream& stream = job_.finder().stream();
  const std::lock_guard lock(mutex_);
  stream.append(std::exchange(inbox_, {}));
  if (is_finished_) stream.close();
}

void Live::start(int64_t sample) {
  started_at_ = sample;
  events_.push_back({Kind::kStarted, utterance_, between(sample, sample)});
  if (partials_) partials_->restart(sample);
}

void Live::stop(int64_t start, int64_t end) {
  started_at_.reset();
  events_.push_back({Kind::kStopped, utterance_, between(start, end)});
  if (partials_) partials_->restart(end);
}

void Live::deliver_finals() {
  for (; !awaited_.empty() && (awaited_.front().text || !finals_.empty()); awaited_.pop_front()) {
    auto& [utterance, text] = awaited_.front();
    if (!text) {
      text = std::move(finals_.front());
      finals_.pop_front();
    }
    convert_script(*text, script_);
    std::string joined = last_text_;
    append_sentence(joined, text->text);
    joined.erase(0, last_text_.size());
    if (!text->text.empty()) last_text_ = text->text;
    events_.push_back({Kind::kFinal, utterance, std::move(*text), std::move(joined)});
  }
}

void Live::advance_partials() {
  if (std::optional<Segment> partial = partials_->take()) {
    convert_script(*partial, script_);
    events_.push_back({Kind::kPartial, utterance_, std::move(*partial)});
  }
  const SpeechFinder& finder = job_.finder();
  const bool is_behind = !awaited_.empty() || finder.stream().ended() ||
                         finder.stream().end() > finder.next_news() + kSampleRate;
  if (started_at_ && !is_behind && job_.model() != nullptr) {
    partials_->request(finder.stream(), *job_.model(), job_.likely_language());
  }
}

// Arranges to be woken by the push that brings work. False if that has come already.
bool Live::may_sleep() {
  const SpeechFinder& finder = job_.finder();
  const int64_t end = finder.stream().end();
  // What is due already waits for the scheduler, which does its own waking.
  int64_t wanted = finder.next_news() > end ? finder.next_news() : INT64_MAX;
  const std::optional<int64_t> due = partials_ && started_at_ ? partials_->due() : std::nullopt;
  if (due > end) wanted = std::min(wanted, *due);
  const std::lock_guard lock(mutex_);
  wake_at_ = wanted;
  return pushed_ < wanted || finder.stream().ended();
}

}  // namespace harken
