// Whisper's encoder: from the samples of windows to their sound caches.
#pragma once

#include <deque>
#include <span>

#include "models/whisper/parameters.h"
#include "models/workspace.h"

namespace harken {

class WhisperEncoder {
 public:
  // `workspace` is that of the first lane.
  WhisperEncoder(const WhisperParameters& model, Workspace& workspace);

  // The costs of one window.
  double operations() const;
  size_t bytes() const;

  // Takes scratch memory for at most `at_once` windows.
  void encode(std::span<const WindowSound> windows, size_t at_once);

 private:
  const WhisperParameters& model_;
  Workspace& first_lane_;
  std::deque<Workspace> other_lanes_;
};

}  // namespace harken
