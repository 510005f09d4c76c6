#include "audio/packet_decoder.h"

#include <array>
#include <string_view>
#include <utility>

#include "audio/byte_input.h"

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

// Where MP3 files were joined, the tags between them come as a packet, which the decoder refuses.
bool is_tag(const AVCodecContext& codec, const AVPacket& packet) {
  const std::string_view bytes(reinterpret_cast<const char*>(packet.data), packet.size);
  return codec.codec_id == AV_CODEC_ID_MP3 &&
         (bytes.starts_with("ID3") || bytes.starts_with("TAG") || bytes.starts_with("APETAGEX"));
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

Track::Track(std::string name, const AVStream& stream, int channel)
    : name(std::move(name)), time_base(stream.time_base), channel(channel) {
  check_ffmpeg(avcodec_parameters_copy(parameters.get(), stream.codecpar));
}

PacketDecoder::PacketDecoder(const Track& track, const std::vector<Packet>& lead_in)
    : name_(track.name), mixer_(track.channel) {
  const AVCodecParameters& parameters = *track.parameters;
  const int channels = parameters.ch_layout.nb_channels;
  if (parameters.sample_rate != 0 && channels != 0) {
    check_sound_limits(name_, parameters.sample_rate, channels);
  }
  const AVCodec* kind = avcodec_find_decoder(parameters.codec_id);
  if (kind == nullptr) {
    fail_to_read(
        name_, "its sound is in a codec that Harken cannot decode (",
        parameters.codec_id == AV_CODEC_ID_NONE ? "unknown" : avcodec_get_name(parameters.codec_id),
        "). Convert it to WAV or FLAC.");
  }
  codec_ = own(avcodec_alloc_context3(kind));
  check_ffmpeg(avcodec_parameters_to_context(codec_.get(), &parameters));
  codec_->pkt_timebase = track.time_base;
  codec_->err_recognition = AV_EF_CRCCHECK;  // or damaged AC-3 is played as loud noise
  const int status = avcodec_open2(codec_.get(), kind, nullptr);
  if (status < 0) {
    fail_to_read(name_, "the settings of its ", kind->name, " sound are damaged or ",
                 "unsupported (", ffmpeg_error_text(status), "). Export it again, as WAV or FLAC.");
  }
  MonoSound given_already;
  std::vector<FrameNote> noted_already;
  for (const Packet& packet : lead_in) decode(packet, given_already, noted_already);
}

void PacketDecoder::decode(const Packet& packet, MonoSound& sound, std::vector<FrameNote>& notes) {
  const auto add = [&](const SoundBlock& block, int64_t start_ticks, bool is_damaged) {
    check_sound_limits(name_, block.sample_rate, block.channels);
    mixer_.append(block, sound);
    notes.push_back(
        {static_cast<double>(block.length) / block.sample_rate, start_ticks, is_damaged});
  };
  if (packet.data && is_amr_pause(*codec_, *packet.data)) {
    return add(amr_pause(*codec_), AV_NOPTS_VALUE, false);
  }
  const bool is_refused = avcodec_send_packet(codec_.get(), packet.data.get()) < 0;
  if ((is_refused && !(packet.data && is_tag(*codec_, *packet.data))) || packet.follows_damage) {
    notes.push_back({.is_damaged = true});
  }
  for (;;) {
    const int status = avcodec_receive_frame(codec_.get(), frame_.get());
    if (status >= 0) {
      add(block_of(*frame_), frame_->pts, frame_->decode_error_flags != 0);
    } else if (!packet.data || status == AVERROR(EAGAIN) || status == AVERROR_EOF) {
      return;
    } else {
      notes.push_back({.is_damaged = true});
    }
  }
}

int lead_in_packets(const AVCodecParameters& parameters) {
  // More than MP3's bit reservoir reaches back, and than the 80 ms that Opus asks for after a seek.
  constexpr int kLossy = 32;
  constexpr int kOpusSamples = 3840;
  constexpr int kAacLowComplexity = 2;
  switch (parameters.codec_id) {
    case AV_CODEC_ID_FLAC:
    case AV_CODEC_ID_PCM_S16LE:
    case AV_CODEC_ID_PCM_S24LE:
    case AV_CODEC_ID_PCM_S32LE:
    case AV_CODEC_ID_PCM_F32LE:
      return 0;
    case AV_CODEC_ID_MP2:
    case AV_CODEC_ID_MP3:
      return kLossy;
    case AV_CODEC_ID_OPUS:  // every new decoder drops the padding, so it must fit the lead-in
      return parameters.initial_padding <= kOpusSamples ? kLossy : -1;
    case AV_CODEC_ID_AAC:  // without a header, its settings may be in the first packet alone
      return parameters.extradata_size > 0 && parameters.extradata[0] >> 3 == kAacLowComplexity
                 ? kLossy
                 : -1;
    default:
      return -1;
  }
}

}  // namespace harken
