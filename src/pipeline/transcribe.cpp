#include "pipeline/transcribe.h"

#include <list>

#include "pipeline/recording.h"
#include "text/unicode.h"

namespace harken {
namespace {

using Clock = std::chrono::steady_clock;

// Going to sleep and being woken added a tenth to a clip's time on an H100.
constexpr std::chrono::milliseconds kAwakeForGpu(4);

}  // namespace

void add_segment(Transcript& transcript, Segment segment, const Order& order, size_t input) {
  convert_script(segment, order.script);
  const size_t known = transcript.text.size();
  append_sentence(transcript.text, segment.text);
  transcript.segments.push_back(std::move(segment));
  if (order.on_segment)
    order.on_segment(input, transcript.segments.back(), &transcript.text[known]);
}

std::vector<Outcome> transcribe(Engine& engine, std::vector<Input> inputs, const Order& order,
                                const Observer& observer) {
  std::vector<Outcome> outcomes(inputs.size());
  Scheduler::Client client(engine.scheduler());
  std::list<Recording> open;
  size_t next = 0;
  Clock::time_point next_report;

  bool progressed = false;
  // Returns whether the input is done with.
  const auto advance = [&](Recording& recording) {
    Outcome& outcome = outcomes[recording.index()];
    try {
      progressed = recording.advance() || progressed;
      if (!recording.finished()) return false;
      outcome.transcript = recording.take_transcript();
      observer.report(recording.progress());
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kCancelled) throw;
      outcome.error = std::current_exception();
    }
    progressed = true;
    return true;
  };

  try {
    while (next < inputs.size() || !open.empty()) {
      for (const size_t most = engine.concurrency(); next < inputs.size() && open.size() < most;
           ++next) {
        open.emplace_back(engine, client, std::move(inputs[next]), next, order, observer);
      }
      if (Clock::now() >= next_report) {
        observer.report(open.front().progress());
        next_report = Clock::now() + kProgressInterval;
      }
      progressed = false;
      for (auto recording = open.begin(); recording != open.end();) {
        recording = advance(*recording) ? open.erase(recording) : std::next(recording);
      }
      client.flush();
      engine.announce_moves(observer);
      if (progressed) continue;
      const bool is_alone_on_gpu = engine.open_jobs() == 1 && engine.device()->is_gpu();
      client.wait(kProgressInterval, is_alone_on_gpu ? kAwakeForGpu : std::chrono::milliseconds());
    }
  } catch (...) {
    client.withdraw_all();  // or each open input would wait for a step of its own
    throw;
  }
  return outcomes;
}

}  // namespace harken
