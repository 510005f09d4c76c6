// One stream of samples on its way to segments. It never blocks on the scheduler, so one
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
  // A live stream gives one segment for each clip of speech, whether that has text or not.
  Job(Engine& engine, Scheduler::Client& client, SampleStream stream, Request request,
      const Observer& observer, Endpointer endpointer = Endpointer());
  ~Job();

  // Does a bounded amount of work, and appends the segments that are final. False if it can only
  // wait for the scheduler.
  bool advance(std::deque<Segment>& segments);

  bool finished() const { return finder_.finished() && packer_.empty() && slots_.empty(); }
  // No segment that is still to come starts earlier.
  double seconds_done() const;
  double seconds_expected() const { return finder_.stream().expected_seconds(); }

  // Null if there was no speech to choose one by.
  const LoadedModel* model() const { return model_; }
  int token_count() const { return token_count_; }
  // Those so far, if the request lists them.
  std::vector<Token>& tokens() { return tokens_; }

  SpeechFinder& finder() { return finder_; }
  // Gets each clip of speech when it is found.
  std::function<void(const Speech&)> on_speech;
  // The best guess for speech that is still going on; empty if there is none.
  const std::string& likely_language() const;

 private:
  // The first few pieces with speech vote on the language, twice if need be: for the choice of a
  // model, and for a model whose pieces share a language.
  enum class Phase { kNoModel, kChoosingModel, kChoosingLanguage, kTranscribing };

  struct Slot {
    Piece piece;
    Ticket ticket;
    std::unique_ptr<Ticket> second_opinion;
    std::optional<Hearing> in_own_language;  // if it is being heard again, in its neighbours'
  };

  bool is_live() const { return finder_.stream().is_live(); }
  void use_model(const LoadedModel& model);
  bool feed();
  bool has_room() const;
  void submit(Slot& slot);
  bool settle(Slot& slot);
  bool settle_language(Slot& slot);
  std::optional<std::string> language_around(const Slot& slot);
  bool collect(std::deque<Segment>& segments);
  int possible_voters() const;
  bool count_votes();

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
  int token_count_ = 0;
  std::vector<Token> tokens_;
  std::string last_language_;  // of the latest piece that was long enough to tell
  LanguageShares short_languages_;
  bool awaits_neighbours_ = false;
  LanguageShares votes_;  // in seconds; a live stream's add up until there are enough
  bool may_change_model_ = false;
  Scheduler::Source source_;  // last, so that it takes its tickets back before they go
};

}  // namespace harken
