// FSMN-VAD's network: the probability of silence in each 10 ms frame.
#pragma once

#include <memory>
#include <string_view>

#include "models/runner.h"
#include "weights/gguf.h"

namespace harken {

inline constexpr std::string_view kVadArchitecture = "fsmn-vad";

// The network keeps no state: a frame's score depends only on these many frames around it, so
// chunks that overlap by as much give the scores of the whole recording.
class Vad : public Model {
 public:
  virtual int frames_before() const = 0;
  virtual int frames_after() const = 0;
};

// It always runs in f32, since a probability is compared with a threshold.
std::unique_ptr<Vad> load_vad(Ops& ops, const Gguf& file);

}  // namespace harken
