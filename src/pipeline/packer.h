// Clips of speech become the pieces that a model is given.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "models/runner.h"
#include "pipeline/sample_stream.h"

namespace harken {

// One or more clips end to end, without the pauses between them.
struct Piece {
  std::vector<Clip> parts;
  Clip sound;

  // From a sample of `sound` to the input's clock. Where two parts meet, a start belongs to the
  // later and an end to the earlier. Both stay within the parts.
  int64_t start_on_clock(int64_t sample) const;
  int64_t end_on_clock(int64_t sample) const { return start_on_clock(sample - 1) + 1; }
};

class Packer {
 public:
  void add(Clip clip) { waiting_.push_back(std::move(clip)); }
  // For clips that are to be packed anew.
  void put_back(const std::vector<Clip>& clips) {
    waiting_.insert(waiting_.begin(), clips.begin(), clips.end());
  }
  bool empty() const { return waiting_.empty(); }

  // The next piece, once it is certain: its bounds depend on the clips alone, never on timing.
  std::optional<Piece> take(const Abilities& model, bool input_ended);

 private:
  std::deque<Clip> waiting_;
};

}  // namespace harken
