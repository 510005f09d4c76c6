// Decodes a sound track frame by frame, playing past damage.
#pragma once

#include <optional>

#include "audio/demuxer.h"
#include "audio/ffmpeg.h"
#include "audio/mono_converter.h"
#include "base/observer.h"

namespace harken {

class Decoder {
 public:
  Decoder(ByteSource source, const Observer& observer);

  // Valid until the next call. Nothing at the end, where any damage is reported: by one warning, or
  // by kBadAudio if it left no sound at all.
  std::optional<SoundBlock> next_block();

  // 0 if unknown. It is known best after the first block.
  double expected_seconds() const;

 private:
  void open_codec();
  void send(const AVPacket* packet);
  SoundBlock pass(const SoundBlock& block, int64_t start_ticks);
  void note_damage();
  void report_damage() const;

  Demuxer demuxer_;
  const Observer& observer_;
  FfmpegPtr<AVCodecContext> codec_;
  FfmpegPtr<AVFrame> frame_ = own(av_frame_alloc());
  bool draining_ = false;
  bool amr_pause_is_waiting_ = false;
  double decoded_seconds_ = 0;
  std::optional<double> clock_seconds_;  // where the next frame should start
  std::optional<double> first_damage_seconds_;
};

}  // namespace harken
