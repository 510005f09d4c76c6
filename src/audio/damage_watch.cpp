#include "audio/damage_watch.h"

#include <algorithm>

#include "audio/resampler.h"

namespace harken {

void DamageWatch::follow(const std::vector<FrameNote>& frames) {
  constexpr double kGapSeconds = 0.08;
  const bool gaps_are_damage = demuxer_.gaps_are_damage();
  for (auto [seconds, start_ticks, is_damaged] : frames) {
    if (start_ticks != AV_NOPTS_VALUE && gaps_are_damage) {
      const double start = to_seconds(start_ticks, demuxer_.track().time_base);
      is_damaged = is_damaged || (clock_seconds_ && start > *clock_seconds_ + kGapSeconds);
      clock_seconds_ = std::max(start, clock_seconds_.value_or(start));
    }
    if (is_damaged && !first_damage_seconds_) first_damage_seconds_ = decoded_seconds_;
    decoded_seconds_ += seconds;
    if (clock_seconds_) *clock_seconds_ += seconds;
  }
}

void DamageWatch::report(const Observer& observer) const {
  // A cut usually breaks the last packet, and in a format with no length that is its only sign.
  constexpr double kLastPacketsSeconds = 0.25;
  const bool damaged_inside =
      first_damage_seconds_ && *first_damage_seconds_ < decoded_seconds_ - kLastPacketsSeconds;
  // But what follows all the claimed sound is only a stray tag.
  const double claimed = demuxer_.claimed_seconds();
  const bool is_whole = claimed > 0 && decoded_seconds_ > claimed - 0.001;
  const bool cut_off =
      demuxer_.is_cut_off() || (first_damage_seconds_ && !damaged_inside && !is_whole);
  if (!cut_off && !damaged_inside) return;

  const std::string& name = demuxer_.name();
  if (decoded_seconds_ == 0) {
    fail_to_read(name, "it is cut off or damaged, and none of its sound can be decoded. ",
                 "Copy or export the recording again.");
  }
  if (damaged_inside) {
    observer.log(LogLevel::kWarning, '"', name, "\" is damaged, first at ",
                 seconds_text(*first_damage_seconds_), cut_off ? ", and may be cut off" : "",
                 "; using the ", seconds_text(decoded_seconds_), " that can be decoded");
  } else {
    observer.log(LogLevel::kWarning, '"', name, "\" is cut off at ", seconds_text(decoded_seconds_),
                 "; using the sound up to there");
  }
}

}  // namespace harken
