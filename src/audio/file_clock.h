// Keeps decoded sound on its file's clock, by filling a late start and dropouts with silence.
#pragma once

#include <deque>
#include <optional>
#include <span>

#include "audio/demuxer.h"
#include "audio/packet_decoder.h"

namespace harken {

class FileClock {
 public:
  explicit FileClock(const Demuxer& demuxer) : demuxer_(demuxer) {}

  // It must have followed a frame before it takes that frame's samples.
  void follow(const std::vector<FrameNote>& frames);
  // What comes next: some silence, or some of `decoded`, which then loses them from its front.
  std::span<const float> take(std::span<const float>& decoded);

 private:
  struct Gap {
    int64_t position;  // in decoded samples
    int64_t length;
  };

  void follow(double start_seconds);
  void fill(double seconds);

  const Demuxer& demuxer_;
  double decoded_seconds_ = 0;
  std::optional<double> offset_seconds_;  // from decoded time to the container's
  double last_jump_seconds_ = 0;
  std::deque<Gap> gaps_;
  int64_t taken_ = 0;
};

}  // namespace harken
