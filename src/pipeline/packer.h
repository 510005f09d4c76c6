// Clips of speech become the pieces that a model is given.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "models/runner.h"
#include "pipeline/sample_stream.h"

namespace harken {

// One or more clips end to end, without the long pauses between them.
struct Piece {
  std::vector<Speech> parts;
  bool has_margins = false;
  Clip sound;

  // From a sample of `sound` to the input's clock, and never outside the speech. In a pause, a
  // start moves on to the next speech, and an end back to the last.
  int64_t start_on_clock(int64_t sample) const;
  int64_t end_on_clock(int64_t sample) const;
};

class Packer {
 public:
  void add(Speech clip) { waiting_.push_back(std::move(clip)); }
  // For clips that are to be packed anew.
  void put_back(const std::vector<Speech>& clips) {
    waiting_.insert(waiting_.begin(), clips.begin(), clips.end());
  }
  bool empty() const { return waiting_.empty(); }

  // The next piece, once it is certain: its bounds depend on the clips alone, never on timing.
  std::optional<Piece> take(const Abilities& model, bool input_ended);
  // The next clip as a piece of its own, for live audio.
  std::optional<Piece> take_one(const Abilities& model);

 private:
  std::deque<Speech> waiting_;
};

}  // namespace harken
