// Decodes a sound track's packets to mono, playing past damage.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "audio/ffmpeg.h"
#include "audio/mixing.h"

namespace harken {

// What a decoder is opened with. It is a copy, so that threads can share it beside the demuxer.
struct Track {
  Track(std::string name, const AVStream& stream, int channel);

  std::string name;
  FfmpegPtr<AVCodecParameters> parameters = own(avcodec_parameters_alloc());
  AVRational time_base;
  int channel;  // as for a Mixer
};

struct Packet {
  std::shared_ptr<const AVPacket> data;  // null for the end
  bool follows_damage = false;
};

// A frame that was decoded, or with no length a place where one was lost.
struct FrameNote {
  double seconds = 0;
  int64_t start_ticks = AV_NOPTS_VALUE;
  bool is_damaged = false;
};

class PacketDecoder {
 public:
  // `lead_in` are the packets just before the first that it is to decode.
  PacketDecoder(const Track& track, const std::vector<Packet>& lead_in);

  // Appends to both.
  void decode(const Packet& packet, MonoSound& sound, std::vector<FrameNote>& notes);
  int64_t bit_rate() const { return codec_->bit_rate; }
  int channels() const { return codec_->ch_layout.nb_channels; }

 private:
  std::string name_;
  Mixer mixer_;
  FfmpegPtr<AVCodecContext> codec_;
  FfmpegPtr<AVFrame> frame_ = own(av_frame_alloc());
};

// How many packets bring a new decoder into step in the middle of this track; -1 if none are known
// to.
int lead_in_packets(const AVCodecParameters& parameters);

}  // namespace harken
