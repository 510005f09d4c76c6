// Pulls an input through the VAD, and cuts its speech into clips that a model can take.
#pragma once

#include <deque>
#include <vector>

#include "models/fsmn_vad.h"
#include "pipeline/endpointer.h"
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
  // With no `vad`, all of the input counts as speech.
  SpeechFinder(SampleStream stream, const LoadedVad* vad, int64_t longest_clip)
      : stream_(std::move(stream)), vad_(vad), longest_clip_(longest_clip) {}

  // Does a bounded amount of work, and appends to `speech`. False if it waits for the scheduler.
  bool advance(Scheduler::Source& source, std::vector<Speech>& speech);

  // Lets the VAD be given about this many samples before its first scores are back, so that its
  // steps are worth a device's while. The speech that is found does not depend on it.
  void set_lookahead(int64_t samples) { lookahead_ = samples; }

  bool finished() const { return finished_; }
  // No speech that is still to come starts before this sample.
  int64_t position() const { return position_; }
  SampleStream& stream() { return stream_; }
  const SampleStream& stream() const { return stream_; }

 private:
  struct Chunk {
    Clip sound;
    Ticket ticket;
  };
  void advance_without_vad(std::vector<Speech>& speech);
  bool request_scores(Scheduler::Source& source);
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
};

}  // namespace harken
