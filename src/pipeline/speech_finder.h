// Pulls an input through the VAD, and cuts its speech into clips that a model can take.
#pragma once

#include <deque>
#include <vector>

#include "models/fsmn_vad.h"
#include "pipeline/endpointer.h"
#include "pipeline/loudness.h"
#include "pipeline/sample_stream.h"
#include "pipeline/scheduler.h"

namespace harken {

// What the finder needs of a VAD, whichever device that is on.
struct LoadedVad {
  LoadedVad() = default;
  LoadedVad(const Vad& network, Runner& runner)
      : runner(&runner),
        frames_before(network.frames_before()),
        frames_after(network.frames_after()) {}

  Runner* runner = nullptr;
  int frames_before = 0;
  int frames_after = 0;
};

class SpeechFinder {
 public:
  // With no `vad`, all of the input counts as speech, unless it is live: then loudness decides.
  SpeechFinder(SampleStream stream, const LoadedVad* vad, int64_t longest_clip,
               Endpointer endpointer = Endpointer())
      : stream_(std::move(stream)),
        vad_(vad),
        longest_clip_(longest_clip),
        endpointer_(endpointer),
        checkpoint_{endpointer} {}

  // Does a bounded amount of work, and appends to `speech`. False if it waits for the scheduler.
  bool advance(Scheduler::Source& source, std::vector<Speech>& speech);

  // Lets the VAD be given about this many samples before its first scores are back, so that its
  // steps are worth a device's while. The speech that is found does not depend on it.
  void set_lookahead(int64_t samples) { lookahead_ = samples; }

  // Gets the score of each frame of a recording, in order.
  std::function<void(float silence_probability)> on_score;

  bool finished() const { return finished_; }
  // No speech that is still to come starts before this sample.
  int64_t position() const { return position_; }
  // Whether speech is going on from there.
  bool is_in_speech() const { return !finished_ && endpointer_.open_since(); }
  // How far a live stream must reach before speech can begin or end.
  int64_t next_news() const;
  // How far the VAD has been given the input.
  int64_t examined() const { return requested_frames_ * FilterBankSpec::kHop; }
  SampleStream& stream() { return stream_; }
  const SampleStream& stream() const { return stream_; }

 private:
  struct Chunk {
    Clip sound;
    int64_t frames = 0;    // that count; the sound has their context too
    bool rewinds = false;  // it starts at the checkpoint
    Ticket ticket;
  };
  struct Checkpoint {
    Endpointer endpointer;
    int64_t position = 0;
  };

  void advance_without_vad(std::vector<Speech>& speech);
  bool request_scores(Scheduler::Source& source);
  bool request_live_scores(Scheduler::Source& source);
  Clip sound_for(int64_t first_frame, int64_t frames);
  void take_scores(const Chunk& chunk, std::vector<Speech>& speech);
  void cut_overlong(int64_t known_end, int64_t least_left, std::vector<Speech>& speech);
  void emit(int64_t end, int64_t trail, std::vector<Speech>& speech);
  Speech take_until(int64_t end, int64_t trail);

  SampleStream stream_;
  const LoadedVad* vad_;
  int64_t longest_clip_;
  Endpointer endpointer_;
  int64_t position_ = 0;
  int64_t given_until_ = 0;  // margins included
  bool finished_ = false;
  int64_t lookahead_ = 0;
  int64_t requested_frames_ = 0;
  bool has_requested_all_ = false;
  std::deque<Chunk> chunks_;  // that are being scored

  // These are for a live stream, whose level can only be judged by its past.
  float recent_peak_ = 0;
  int64_t peak_frame_ = 0;
  Checkpoint checkpoint_;  // from where to score again, if it was raised and then proves loud
  LoudnessGate gate_;
};

}  // namespace harken
