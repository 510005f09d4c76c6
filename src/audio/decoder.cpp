#include "audio/decoder.h"

#include <algorithm>
#include <array>
#include <utility>

namespace harken {
namespace {

SoundBlock block_of(const AVFrame& frame) {
  return {.planes = frame.extended_data,
          .format = static_cast<AVSampleFormat>(frame.format),
          .channels = frame.ch_layout.nb_channels,
          .sample_rate = frame.sample_rate,
          .length = frame.nb_samples};
}

// Telephones mark a pause with frames of a few bytes, which FFmpeg's decoders refuse.
bool is_amr_pause(const AVCodecContext& codec, const AVPacket& packet) {
  constexpr int kMaxPauseBytes = 6;
  return (codec.codec_id == AV_CODEC_ID_AMR_NB || codec.codec_id == AV_CODEC_ID_AMR_WB) &&
         packet.size <= kMaxPauseBytes;
}

SoundBlock amr_pause(const AVCodecContext& codec) {
  constexpr int kFramesPerSecond = 50;
  static constexpr std::array<float, 16000 / kFramesPerSecond> kSilence{};
  static const auto* const kPlane = reinterpret_cast<const uint8_t*>(kSilence.data());
  const int sample_rate = codec.codec_id == AV_CODEC_ID_AMR_NB ? 8000 : 16000;
  return {.planes = &kPlane,
          .format = AV_SAMPLE_FMT_FLT,
          .channels = 1,
          .sample_rate = sample_rate,
          .length = sample_rate / kFramesPerSecond};
}

}  // namespace

Decoder::Decoder(ByteSource source, const Observer& observer)
    : demuxer_(std::move(source)), observer_(observer) {
  const AVPacket* first = demuxer_.next_packet();
  open_codec();
  send(first);
}

void Decoder::open_codec() {
  const AVCodecParameters& parameters = *demuxer_.track().codecpar;
  const int channels = parameters.ch_layout.nb_channels;
  if (parameters.sample_rate != 0 && channels != 0) {
    check_sound_limits(demuxer_.name(), parameters.sample_rate, channels);
  }
  const AVCodec* kind = avcodec_find_decoder(parameters.codec_id);
  if (kind == nullptr) {
    fail_to_read(
        demuxer_.name(), "its sound is in a codec that Harken cannot decode (",
        parameters.codec_id == AV_CODEC_ID_NONE ? "unknown" : avcodec_get_name(parameters.codec_id),
        "). Convert it to WAV or FLAC.");
  }
  codec_ = own(avcodec_alloc_context3(kind));
  check_ffmpeg(avcodec_parameters_to_context(codec_.get(), &parameters));
  codec_->pkt_timebase = demuxer_.track().time_base;
  codec_->err_recognition = AV_EF_CRCCHECK;  // or damaged AC-3 is played as loud noise
  const int status = avcodec_open2(codec_.get(), kind, nullptr);
  if (status < 0) {
    fail_to_read(demuxer_.name(), "the settings of its ", kind->name, " sound are damaged or ",
                 "unsupported (", ffmpeg_error_text(status), "). Export it again, as WAV or FLAC.");
  }
}

void Decoder::send(const AVPacket* packet) {
  draining_ = packet == nullptr;
  amr_pause_is_waiting_ = !draining_ && is_amr_pause(*codec_, *packet);
  if (amr_pause_is_waiting_) return;
  if (avcodec_send_packet(codec_.get(), packet) < 0 || demuxer_.saw_damage()) note_damage();
}

std::optional<SoundBlock> Decoder::next_block() {
  for (;;) {
    if (std::exchange(amr_pause_is_waiting_, false))
      return pass(amr_pause(*codec_), AV_NOPTS_VALUE);
    const int status = avcodec_receive_frame(codec_.get(), frame_.get());
    if (status >= 0) {
      if (frame_->decode_error_flags != 0) note_damage();
      return pass(block_of(*frame_), frame_->pts);
    }
    if (draining_ || status == AVERROR_EOF) break;
    if (status == AVERROR(EAGAIN)) {
      send(demuxer_.next_packet());
    } else {
      note_damage();
    }
  }
  report_damage();
  return std::nullopt;
}

double Decoder::expected_seconds() const { return demuxer_.expected_seconds(codec_->bit_rate); }

// Counts the block's time, and returns it.
SoundBlock Decoder::pass(const SoundBlock& block, int64_t start_ticks) {
  constexpr double kGapSeconds = 0.08;
  if (start_ticks != AV_NOPTS_VALUE && demuxer_.gaps_are_damage()) {
    const double start = to_seconds(start_ticks, codec_->pkt_timebase);
    if (clock_seconds_ && start > *clock_seconds_ + kGapSeconds) note_damage();
    clock_seconds_ = std::max(start, clock_seconds_.value_or(start));
  }
  const double seconds = static_cast<double>(block.length) / block.sample_rate;
  decoded_seconds_ += seconds;
  if (clock_seconds_) *clock_seconds_ += seconds;
  return block;
}

void Decoder::note_damage() {
  if (!first_damage_seconds_) first_damage_seconds_ = decoded_seconds_;
}

void Decoder::report_damage() const {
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
    observer_.log(LogLevel::kWarning, '"', name, "\" is damaged, first at ",
                  seconds_text(*first_damage_seconds_), cut_off ? ", and may be cut off" : "",
                  "; using the ", seconds_text(decoded_seconds_), " that can be decoded");
  } else {
    observer_.log(LogLevel::kWarning, '"', name, "\" is cut off at ",
                  seconds_text(decoded_seconds_), "; using the sound up to there");
  }
}

}  // namespace harken
