// Finds the sound track in any container, and hands out its packets.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "audio/byte_input.h"
#include "audio/ffmpeg.h"

namespace harken {

class Demuxer {
 public:
  // `track` counts the sound tracks from 1, or is 0 for the default one. Throws kBadAudio if the
  // format is unknown or there is no such track.
  Demuxer(ByteSource source, int track);

  const std::string& name() const { return input_.name(); }
  // In some containers its parameters are known only after the first packet.
  const AVStream& track() const { return *track_; }

  // Which track was taken; empty if there was no other.
  std::string describe_choice() const;

  // Valid until the next call. Null at the end.
  const AVPacket* next_packet();

  // The length that the header gives; 0 if it gives none.
  double claimed_seconds() const;
  // The same, or else the length that `bit_rate` implies.
  double expected_seconds(int64_t bit_rate) const;

  // Whether the container stores its packets' times, rather than leaving them to be counted.
  bool stores_times() const;
  // The longest jump in those that is a dropout, rather than a new clock.
  double longest_dropout_seconds() const;
  // When the earliest other track, of sound or pictures, starts. It is known after the first
  // packet.
  std::optional<double> others_start_seconds() const { return others_start_seconds_; }

  // Whether some of the packets so far were broken or missing.
  bool saw_damage() const { return saw_damage_; }
  // Some formats drop what is damaged without a word, and have no gaps in time otherwise.
  bool gaps_are_damage() const;
  // Whether the input ended early. It has meaning only after the last packet.
  bool is_cut_off() const;

 private:
  void open_container();
  void correct_wav_header();
  void enlarge_wav_packets();
  void choose_track(int wanted);
  void note_start(AVStream& other, int64_t ticks);
  void await_pictures();
  void settle_on_track();
  bool skip_mp3_tag();
  bool read_sound_packet();
  bool packet_is_sound() const;
  void hold_packet();
  bool read_any_packet();
  void follow_clock();
  bool format_is(const char* names) const;  // any of a comma-separated list

  ByteInput input_;
  FfmpegPtr<AVFormatContext> format_;
  FfmpegPtr<AVPacket> packet_ = own(av_packet_alloc());
  AVStream* track_ = nullptr;
  std::deque<FfmpegPtr<AVPacket>> held_;  // sound that was read ahead
  bool has_given_packet_ = false;
  bool has_seen_picture_ = false;
  bool has_skipped_tag_ = false;
  bool saw_damage_ = false;
  std::optional<int64_t> wav_data_end_;
  std::optional<double> others_start_seconds_;
  std::optional<double> last_start_seconds_;  // of the track's packets
  double reached_seconds_ = 0;                // the latest end of a packet
};

}  // namespace harken
