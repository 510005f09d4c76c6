// Sound that is transcribed while it arrives. Any thread may feed it, and the one that asks for
// events runs its job.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <mutex>
#include <optional>

#include "audio/resampler.h"
#include "pipeline/job.h"
#include "pipeline/partials.h"
#include "text/script.h"

namespace harken {

struct LiveOptions {
  int sample_rate = kSampleRate;
  int channels = 1;
  std::optional<int> partial_ms = 300;
  int pause_ms = 10 * Endpointer::kUsualPause;
};

struct LiveEvent {
  enum class Kind { kStarted, kPartial, kStopped, kFinal, kEnd };
  Kind kind;
  uint64_t utterance = 0;
  Segment segment;
  std::string added_text;
};

class Live {
 public:
  // The request must have passed check_request().
  Live(Engine& engine, const Request& request, Script script, const LiveOptions& options,
       const Observer& observer);
  ~Live() { client_.withdraw_all(); }

  // Any thread may call these four.
  void push(std::span<const float> samples);
  void finish();
  void cancel();
  double backlog_seconds() const;

  // Nothing if the deadline passes first. Once it has thrown, it always does.
  std::optional<LiveEvent> next(std::chrono::steady_clock::time_point deadline);

 private:
  struct Awaited {
    uint64_t utterance;
    std::optional<Segment> text;  // set at once where the VAD took its start back
  };

  void check_cancelled() const;
  bool advance();
  void take_sound();
  void start(int64_t sample);
  void stop(int64_t start, int64_t end);
  void deliver_finals();
  void advance_partials();
  bool may_sleep();

  Engine& engine_;
  const Script script_;
  const LiveOptions options_;
  const Observer observer_;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<int64_t> pushed_ = 0;
  std::atomic<int64_t> examined_ = 0;

  std::mutex mutex_;  // for the members down to the gap
  Mixer mixer_{0};
  Resampler resampler_;
  std::vector<float> inbox_;
  bool is_finished_ = false;
  int64_t wake_at_ = 0;  // until so many samples are pushed, the job has nothing to do

  Scheduler::Client client_;
  Job job_;
  std::optional<Partials> partials_;
  std::deque<Segment> finals_;
  std::deque<Awaited> awaited_;
  std::deque<LiveEvent> events_;
  uint64_t utterance_ = 0;  // the one that is going on, or else the next
  std::optional<int64_t> started_at_;
  std::string last_text_;
  std::exception_ptr failure_;
};

}  // namespace harken
