// Decodes a sound track frame by frame, playing past damage.
#pragma once

#include <optional>

#include "audio/demuxer.h"
#include "audio/ffmpeg.h"
#include "base/observer.h"

namespace harken {

class Decoder {
 public:
  Decoder(ByteSource source, const Observer& observer);

  // Valid until the next call. Null at the end, where any damage is reported: by one warning, or
  // by kBadAudio if it left no sound at all.
  const AVFrame* next_frame();

  // 0 if unknown. It is known best after the first frame.
  double expected_seconds() const;

 private:
  void open_codec();
  void send(const AVPacket* packet);
  void follow_clock();
  void note_damage();
  void report_damage() const;

  Demuxer demuxer_;
  const Observer& observer_;
  FfmpegPtr<AVCodecContext> codec_;
  FfmpegPtr<AVFrame> frame_ = own(av_frame_alloc());
  bool draining_ = false;
  double decoded_seconds_ = 0;
  std::optional<double> clock_seconds_;  // where the next frame should start
  std::optional<double> first_damage_seconds_;
};

}  // namespace harken
