// avformat_find_stream_info() is never called: it decodes video and reads megabytes, to learn what
// the first frame of sound tells anyway.
#include "audio/demuxer.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "audio/container_bytes.h"

namespace harken {
namespace {

// FLV and MPEG streams announce a track only with its first packet.
constexpr int64_t kTrackSearchBytes = 32 << 20;
// At a low frame rate, a writer puts many seconds of sound before the first picture.
constexpr int64_t kPictureSearchBytes = 8 << 20;
// A demuxer may find its way again after an error, or repeat the error for ever.
constexpr int kMaxErrorsInARow = 100;
constexpr int kWavProbePackets = 7;
// Their length covers all streams, so only all the packets can show that it was reached.
constexpr const char* kFormatsWithOneLength = "flv,asf";

// 0 for a stream that is not sound.
int preference(const AVStream* stream) {
  if (stream->codecpar->codec_type != AVMEDIA_TYPE_AUDIO) return 0;
  if (avcodec_find_decoder(stream->codecpar->codec_id) == nullptr) return 1;
  return (stream->disposition & AV_DISPOSITION_DEFAULT) != 0 ? 3 : 2;
}

bool is_video(const AVStream* stream) {
  return stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
         (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
}

std::vector<AVStream*> sound_tracks(const AVFormatContext& format) {
  std::vector<AVStream*> tracks;
  std::ranges::copy_if(std::span(format.streams, format.nb_streams), std::back_inserter(tracks),
                       preference);
  return tracks;
}

AVStream* find_track(const AVFormatContext& format, int wanted) {
  const std::vector<AVStream*> tracks = sound_tracks(format);
  if (std::ssize(tracks) < std::max(wanted, 1)) return nullptr;
  return wanted > 0 ? tracks[wanted - 1] : *std::ranges::max_element(tracks, {}, preference);
}

// "1: eng aac, 2: ac3"
std::string list_tracks(const std::vector<AVStream*>& tracks) {
  std::string list;
  for (size_t i = 0; i < tracks.size(); ++i) {
    const AVDictionaryEntry* tag = av_dict_get(tracks[i]->metadata, "language", nullptr, 0);
    std::string language = tag != nullptr ? tag->value : "";
    std::erase_if(language, [](char c) { return !av_isgraph(c); });
    list += concat(i > 0 ? ", " : "", i + 1, ": ",
                   language.empty() || language == "und" ? "" : language.substr(0, 12) + " ",
                   avcodec_get_name(tracks[i]->codecpar->codec_id));
  }
  return list;
}

// FFmpeg reads the header of a big-endian WAV file, but takes its samples for little-endian.
AVCodecID big_endian_twin(AVCodecID codec) {
  std::string name = avcodec_get_name(codec);
  if (name.ends_with("le")) name[name.size() - 2] = 'b';
  const AVCodecDescriptor* twin = avcodec_descriptor_get_by_name(name.c_str());
  return twin != nullptr ? twin->id : codec;
}

}  // namespace

Demuxer::Demuxer(ByteSource source, int track) : input_(std::move(source)) {
  open_container();
  if (format_is("wav")) correct_wav_header();
  choose_track(track);
}

void Demuxer::open_container() {
  // FFmpeg gets no file name, so only the content counts.
  const AVInputFormat* kind = nullptr;
  av_probe_input_buffer2(input_.io(), &kind, "", nullptr, 0, 0);
  input_.rethrow();
  if (input_.head().empty()) fail_to_read(name(), "it is empty. Check how it was made or copied.");
  if (kind == nullptr) {
    fail_to_read(name(), "it is not audio or video in a format that Harken knows. ",
                 "If it is a recording, convert it to WAV or FLAC.");
  }

  format_ = own(avformat_alloc_context());
  format_->pb = input_.io();
  // Playlists and scripts name other files and URLs. With no protocol they can open none.
  check_ffmpeg(av_opt_set(format_.get(), "protocol_whitelist", "none", 0));
  // A WAV file may hold DTS and claim PCM. A few packets tell; probing the usual 32 is slow.
  if (kind == av_find_input_format("wav")) format_->max_probe_packets = kWavProbePackets;
  AVFormatContext* format = format_.release();  // a failed call frees it
  const int status = avformat_open_input(&format, "", kind, nullptr);
  format_.reset(format);
  input_.end_header();
  input_.rethrow();
  if (status < 0) {
    fail_to_read(name(), "it looks like the format \"", kind->name, "\", but its header or index ",
                 "is damaged or missing, or leads to no sound in this file (",
                 ffmpeg_error_text(status), "). Copy or export the recording again.");
  }
}

void Demuxer::correct_wav_header() {
  AVStream& stream = *format_->streams[0];
  if (input_.head().starts_with("RIFX")) {
    stream.codecpar->codec_id = big_endian_twin(stream.codecpar->codec_id);
  }
  const WavExtent extent = read_wav_extent(input_.head(), avio_tell(input_.io()));
  wav_data_end_ = extent.data_end;
  // A pipe's writer cannot go back to correct the length, so it may be too small as well.
  if (!extent.bytes_follow && (input_.is_pipe() || !extent.data_end)) {
    av_opt_set_int(format_.get(), "ignore_length", 1, AV_OPT_SEARCH_CHILDREN);
  }
  // FFmpeg takes most placeholders for a length.
  if (!extent.bytes_follow && !extent.data_end) stream.duration = AV_NOPTS_VALUE;
}

// With its usual 4 KB, FFmpeg spends longer on a packet than we do on its samples. The first
// packets stay small, since FFmpeg probes them.
void Demuxer::enlarge_wav_packets() {
  constexpr int kPacketBytes = 32 << 10;
  if (!format_is("wav") || input_.is_pipe()) return;
  if (av_get_exact_bits_per_sample(track_->codecpar->codec_id) < 8) return;
  av_opt_set_int(format_.get(), "max_size", kPacketBytes, AV_OPT_SEARCH_CHILDREN);
}

void Demuxer::choose_track(int wanted) {
  track_ = find_track(*format_, wanted);
  while (track_ == nullptr && avio_tell(input_.io()) < kTrackSearchBytes && read_any_packet()) {
    track_ = find_track(*format_, wanted);
    if (track_ != nullptr && packet_is_sound()) hold_packet();
  }
  if (track_ != nullptr) return;
  const std::vector<AVStream*> tracks = sound_tracks(*format_);
  if (tracks.empty()) fail_to_read(name(), "it has no sound track. Choose a file with sound.");
  fail_to_read(name(), "it has no sound track ", wanted, ". Choose one of: ", list_tracks(tracks),
               ".");
}

std::string Demuxer::describe_choice() const {
  const std::vector<AVStream*> tracks = sound_tracks(*format_);
  if (tracks.size() < 2) return {};
  return concat('"', name(), "\" has ", tracks.size(), " sound tracks (", list_tracks(tracks),
                "); using track ", std::ranges::find(tracks, track_) - tracks.begin() + 1);
}

void Demuxer::note_start(AVStream& other, int64_t ticks) {
  const bool is_played = other.codecpar->codec_type == AVMEDIA_TYPE_AUDIO || is_video(&other);
  if (has_given_packet_ || !is_played || ticks == AV_NOPTS_VALUE) return;
  has_seen_picture_ |= is_video(&other);
  const double start = to_seconds(ticks, other.time_base);
  others_start_seconds_ = std::min(start, others_start_seconds_.value_or(start));
  // One packet tells, and a late sound may have hours of pictures before it.
  if (track_ != nullptr && !format_is(kFormatsWithOneLength)) other.discard = AVDISCARD_ALL;
}

// Reads on until it is known when the pictures start.
void Demuxer::await_pictures() {
  // Sound that starts at zero is not late, and a live source should not wait for nothing.
  if (!stores_times() || held_.empty() || held_.front()->pts <= 0) return;
  if (std::ranges::none_of(std::span(format_->streams, format_->nb_streams), is_video)) return;
  const int64_t end = avio_tell(input_.io()) + kPictureSearchBytes;
  while (!has_seen_picture_ && avio_tell(input_.io()) < end && read_any_packet()) {
    if (packet_is_sound()) hold_packet();
  }
}

// Before the first packet is given, to learn all that the other streams could tell.
void Demuxer::settle_on_track() {
  if (held_.empty() && read_sound_packet()) hold_packet();
  for (AVStream* stream : std::span(format_->streams, format_->nb_streams)) {
    if (stream != track_) note_start(*stream, stream->start_time);
  }
  await_pictures();
  for (AVStream* stream : std::span(format_->streams, format_->nb_streams)) {
    if (stream != track_ && !format_is(kFormatsWithOneLength)) stream->discard = AVDISCARD_ALL;
  }
  enlarge_wav_packets();
  has_given_packet_ = true;
}

bool Demuxer::read_any_packet() {
  for (int errors = 0; errors < kMaxErrorsInARow; ++errors) {
    av_packet_unref(packet_.get());
    const int status = av_read_frame(format_.get(), packet_.get());
    input_.rethrow();
    if (status == AVERROR_EOF) return false;
    if (status >= 0) {
      follow_clock();
      return true;
    }
    if (status != AVERROR(EAGAIN)) saw_damage_ = true;
  }
  return false;
}

void Demuxer::follow_clock() {
  AVStream* stream = format_->streams[packet_->stream_index];
  if (stream != track_ && (packet_->flags & AV_PKT_FLAG_DISCARD) == 0)
    note_start(*stream, packet_->pts);
  if (stream != track_ && !format_is(kFormatsWithOneLength)) return;
  const int64_t ticks = packet_->pts != AV_NOPTS_VALUE ? packet_->pts : packet_->dts;
  if (ticks == AV_NOPTS_VALUE) return;
  const double start = to_seconds(ticks, stream->time_base);
  double seconds = to_seconds(packet_->duration, stream->time_base);
  if (stream == track_) {
    // One that does not say how long it lasts is taken to be like the one before it.
    const double since_last = start - std::exchange(last_start_seconds_, start).value_or(start);
    if (seconds == 0) seconds = since_last;
  }
  reached_seconds_ = std::max(reached_seconds_, start + seconds);
}

// An empty packet would tell the decoder that the sound has ended.
bool Demuxer::packet_is_sound() const {
  return packet_->stream_index == track_->index && packet_->size > 0;
}

// Where MP3 files were joined, FFmpeg takes the tags between them for sound, and finds false frames
// in cover art. Returns whether the packet began with one.
bool Demuxer::skip_mp3_tag() {
  // After a skip FFmpeg counts from zero again, and would trim the first file's ends once more.
  if (has_skipped_tag_) av_packet_free_side_data(packet_.get());
  const int64_t size = mp3_tag_bytes(
      {reinterpret_cast<const char*>(packet_->data), static_cast<size_t>(packet_->size)});
  if (size == 0 || packet_->pos < 0 || !format_is("mp3")) return false;
  const int64_t end = packet_->pos + size;
  const bool has_skipped = avio_seek(input_.io(), end, SEEK_SET) == end;
  input_.rethrow();
  if (!has_skipped || end > input_.size()) saw_damage_ = true;
  avformat_flush(format_.get());
  has_skipped_tag_ = true;
  return true;
}

bool Demuxer::read_sound_packet() {
  while (read_any_packet()) {
    if (packet_is_sound() && !skip_mp3_tag()) return true;
  }
  return false;
}

void Demuxer::hold_packet() { held_.push_back(std::exchange(packet_, own(av_packet_alloc()))); }

const AVPacket* Demuxer::next_packet() {
  if (!has_given_packet_) settle_on_track();
  if (!held_.empty()) {
    packet_ = std::move(held_.front());
    held_.pop_front();
  } else if (!read_sound_packet()) {
    return nullptr;
  }
  // In WAV the flag marks only a short last packet, which is normal if the length is unknown.
  if ((packet_->flags & AV_PKT_FLAG_CORRUPT) != 0 && !format_is("wav,w64")) saw_damage_ = true;
  return packet_.get();
}

bool Demuxer::format_is(const char* names) const {
  return av_match_list(format_->iformat->name, names, ',') > 0;
}

double Demuxer::claimed_seconds() const {
  if (track_->duration > 0) return to_seconds(track_->duration, track_->time_base);
  return format_->duration > 0 ? to_seconds(format_->duration, {1, AV_TIME_BASE}) : 0;
}

double Demuxer::expected_seconds(int64_t bit_rate) const {
  const double claimed = claimed_seconds();
  if (claimed > 0 || bit_rate <= 0 || input_.is_pipe() || format_->nb_streams > 1) return claimed;
  return 8 * static_cast<double>(input_.size()) / static_cast<double>(bit_rate);
}

bool Demuxer::stores_times() const {
  return format_is("mov,matroska,mpegts,mpeg,flv,asf,mxf,ogg,flac");
}

double Demuxer::longest_dropout_seconds() const {
  return format_is("mpegts,mpeg") ? 60 : 3600;  // broadcasts are spliced from several clocks
}

bool Demuxer::gaps_are_damage() const { return format_is("ogg,flac,mpegts"); }

bool Demuxer::is_cut_off() const {
  if (format_is("wav")) return input_.size() < wav_data_end_.value_or(0);
  if (ends_early(input_.head(), input_.tail(), input_.size())) return true;
  const bool has_one_length = format_is(kFormatsWithOneLength);
  if (!has_one_length && (track_->duration <= 0 || format_is("avi,w64"))) return false;
  // Lengths are rounded.
  const double slack_seconds = has_one_length ? 1.1 : 0.25;
  return reached_seconds_ + slack_seconds < claimed_seconds();
}

}  // namespace harken
