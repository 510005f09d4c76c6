// Follows a track's frames, and tells at its end what was lost.
#pragma once

#include <optional>

#include "audio/demuxer.h"
#include "audio/packet_decoder.h"
#include "base/observer.h"

namespace harken {

class DamageWatch {
 public:
  explicit DamageWatch(const Demuxer& demuxer) : demuxer_(demuxer) {}

  void follow(const std::vector<FrameNote>& frames);
  // Gives one warning, or throws kBadAudio if the damage left no sound at all.
  void report(const Observer& observer) const;

 private:
  const Demuxer& demuxer_;
  double decoded_seconds_ = 0;
  std::optional<double> clock_seconds_;  // where the next frame should start
  std::optional<double> first_damage_seconds_;
};

}  // namespace harken
