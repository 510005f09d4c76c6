// FFmpeg's C interface made safe to use: ownership, error codes and silence.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/error.h"

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/opt.h>
#include <libswresample/swresample.h>
}

namespace harken {

struct FreeFfmpegObject {
  void operator()(AVIOContext* io) const {
    av_freep(&io->buffer);
    avio_context_free(&io);
  }
  void operator()(AVFormatContext* format) const { avformat_close_input(&format); }
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVCodecParameters* parameters) const { avcodec_parameters_free(&parameters); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(SwrContext* resampler) const { swr_free(&resampler); }
};

template <class T>
using FfmpegPtr = std::unique_ptr<T, FreeFfmpegObject>;

// Takes the result of one of FFmpeg's allocators.
template <class T>
FfmpegPtr<T> own(T* object) {
  if (object == nullptr) fail(ErrorCode::kOutOfMemory, "out of memory while reading audio");
  return FfmpegPtr<T>(object);
}

inline double to_seconds(int64_t ticks, AVRational time_base) {
  return static_cast<double>(ticks) * av_q2d(time_base);
}

std::string ffmpeg_error_text(int status);

// For calls that can fail only for want of memory. Returns `status`.
int check_ffmpeg(int status);

// Keeps FFmpeg from printing while any instance lives. Its log is global and may be shared with
// the host program, whose callback could not be put back if we replaced it; its level can be.
class QuietFfmpeg {
 public:
  QuietFfmpeg();
  ~QuietFfmpeg();
  QuietFfmpeg(const QuietFfmpeg&) = delete;
  QuietFfmpeg& operator=(const QuietFfmpeg&) = delete;
};

}  // namespace harken
