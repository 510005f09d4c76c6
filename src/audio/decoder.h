// From a container's bytes to 16 kHz mono samples.
//
// A track in a common codec is cut into runs of about 20 s, each with a decoder of its own, so that
// helper threads can work ahead. The cuts are the same without helpers, and so are the samples.
#pragma once

#include <deque>
#include <future>
#include <optional>
#include <span>

#include "audio/damage_watch.h"
#include "audio/file_clock.h"
#include "audio/resampler.h"

namespace harken {

class Decoder {
 public:
  // `track` is as in AudioChoice, and `channel` as for a Mixer.
  Decoder(ByteSource source, int track, int channel, const Observer& observer);

  // Valid until the next call. Nothing at the end, where any damage is reported.
  std::optional<std::span<const float>> next_samples();

  void set_helpers(int threads) { helpers_ = threads; }

  // These two are known once there have been samples. The first is 0 if the file does not tell.
  double expected_seconds() const { return demuxer_.expected_seconds(bit_rate_); }
  int channels() const { return channels_; }

 private:
  struct Output {
    std::vector<FrameNote> frames;
    std::vector<float> samples;
  };
  // A run that the calling thread decodes, a packet at a time.
  struct OwnRun {
    PacketDecoder decoder;
    Resampler resampler;
  };
  struct RunSize {
    int packets = 0;
    int64_t bytes = 0;
    double seconds = 0;
  };

  bool decode_more();
  Packet read_packet();
  bool take_end_of_run();
  bool helpers_pay() const;
  void hand_out_run();
  void decode_packet();

  const bool is_pipe_;
  const int channel_;
  Demuxer demuxer_;
  const Observer& observer_;
  DamageWatch watch_{demuxer_};
  FileClock clock_{demuxer_};
  std::shared_ptr<const Track> track_;
  int64_t bit_rate_ = 0;
  int channels_ = 0;
  int helpers_ = 0;

  bool has_read_all_ = false;
  RunSize run_size_;
  std::vector<Packet> lead_in_;        // the latest packets
  std::future<Resampler::Past> past_;  // of the next run to start
  std::optional<OwnRun> own_run_;
  MonoSound sound_;
  Output output_;
  std::span<const float> unread_;  // of the output
  std::deque<std::future<Output>> helped_runs_;
};

}  // namespace harken
