// The text of an utterance that is still going on. It is spare work, with one piece in flight at
// most, so load makes it rarer and never piles it up.
#pragma once

#include <chrono>
#include <optional>

#include "pipeline/engine.h"
#include "pipeline/sample_stream.h"

namespace harken {

class Partials {
 public:
  Partials(Scheduler::Client& client, Request request, int64_t interval_samples);

  // Forgets the utterance, and begins one at this sample.
  void restart(int64_t start);

  // How far the stream must reach for the next piece. Nothing while one is in flight.
  std::optional<int64_t> due() const;
  // Sends the utterance so far, if that is due.
  void request(const SampleStream& stream, const LoadedModel& model, const std::string& language);
  // The text that has come back, once.
  std::optional<Segment> take();

 private:
  using Clock = std::chrono::steady_clock;

  Request request_;
  const int64_t interval_;
  int64_t start_ = 0;
  int64_t due_ = 0;
  // So that a piece's cost is bounded, the start of a long utterance is heard only once more.
  std::string settled_text_;
  int64_t settled_until_ = 0;

  Clip sound_;
  Ticket ticket_;
  Clock::time_point sent_at_;
  bool is_in_flight_ = false;
  bool is_stale_ = false;
  bool settles_ = false;
  Scheduler::Source source_;  // last, so that it takes its ticket back before that goes
};

}  // namespace harken
