// One input on its way from samples to a transcript. It never blocks on the scheduler, so one
// thread can keep many going.
#pragma once

#include <deque>
#include <memory>

#include "pipeline/model_choice.h"
#include "pipeline/packer.h"
#include "text/transcript.h"

namespace harken {

class Job {
 public:
  Job(Engine& engine, Scheduler::Client& client, SampleStream stream, Request request,
      const Observer& observer);

  // Does a bounded amount of work. False if it can only wait for the scheduler. Memory and helper
  // threads are shared evenly among `open_jobs`.
  bool advance(int open_jobs);

  bool finished() const { return finder_.finished() && packer_.empty() && slots_.empty(); }
  double seconds_done() const;
  double seconds_expected() const { return finder_.stream().expected_seconds(); }

  // Once it has finished.
  Transcript take_transcript();

 private:
  // The first few pieces with speech vote on the language, twice if need be: for the choice of a
  // model, and for a model whose pieces share a language.
  enum class Phase { kNoModel, kChoosingModel, kChoosingLanguage, kTranscribing };

  struct Slot {
    Piece piece;
    Ticket ticket;
    std::unique_ptr<Ticket> second_opinion;
  };

  void use_model(const LoadedModel& model);
  bool feed();
  bool has_room() const;
  void submit(Slot& slot);
  bool settle(Slot& slot);
  bool collect();
  int possible_voters() const;
  bool count_votes();
  void record(const Slot& slot);

  Engine& engine_;
  const Observer& observer_;
  Request request_;
  Phase phase_ = Phase::kNoModel;
  const LoadedModel* model_ = nullptr;
  SpeechFinder finder_;
  Packer packer_;
  std::deque<Slot> slots_;  // pieces in flight, in order
  int64_t appetite_ = 0;    // its share of the model's
  int64_t samples_in_flight_ = 0;
  int64_t samples_done_ = 0;
  Transcript transcript_;
  Scheduler::Source source_;  // last, so that it takes its tickets back before they go
};

}  // namespace harken
