#include "audio/decoder.h"

#include <cstring>
#include <utility>

#include "audio/audio_source.h"

namespace harken {
namespace {

template <class T>
std::future<T> ready(T value) {
  std::promise<T> promise;
  promise.set_value(std::move(value));
  return promise.get_future();
}

std::shared_ptr<const Track> with_new_settings(const std::string& name, const AVStream& stream,
                                               int channel, const uint8_t* settings, size_t size) {
  auto track = std::make_shared<Track>(name, stream, channel);
  AVCodecParameters& parameters = *track->parameters;
  av_freep(&parameters.extradata);
  parameters.extradata = static_cast<uint8_t*>(av_mallocz(size + AV_INPUT_BUFFER_PADDING_SIZE));
  if (parameters.extradata == nullptr) check_ffmpeg(AVERROR(ENOMEM));
  std::memcpy(parameters.extradata, settings, size);
  parameters.extradata_size = static_cast<int>(size);
  return track;
}

}  // namespace

Decoder::Decoder(ByteSource source, int track, int channel, const Observer& observer)
    : is_pipe_(!source.seek),
      channel_(channel),
      demuxer_(std::move(source), track),
      observer_(observer),
      past_(ready(Resampler::Past())) {
  const std::string choice = demuxer_.describe_choice();
  if (!choice.empty()) observer.log(LogLevel::kInfo, choice);
}

std::optional<std::span<const float>> Decoder::next_samples() {
  while (unread_.empty()) {
    if (!decode_more()) {
      watch_.report(observer_);
      return std::nullopt;
    }
    watch_.follow(output_.frames);
    clock_.follow(output_.frames);
    unread_ = output_.samples;
  }
  return clock_.take(unread_);
}

bool Decoder::decode_more() {
  const QuietFfmpeg quiet;
  while (!own_run_ && !has_read_all_ && helped_runs_.size() < helpers_ && helpers_pay()) {
    hand_out_run();
  }
  if (!helped_runs_.empty()) {
    std::future<Output> oldest = std::move(helped_runs_.front());
    helped_runs_.pop_front();
    output_ = oldest.get();
    return true;
  }
  if (has_read_all_) return false;
  decode_packet();
  return true;
}

Packet Decoder::read_packet() {
  const AVPacket* packet = demuxer_.next_packet();
  // In some containers, the track's parameters are known only after its first packet.
  if (!track_) track_ = std::make_shared<Track>(demuxer_.name(), demuxer_.track(), channel_);
  has_read_all_ = packet == nullptr;
  if (has_read_all_) return {nullptr, demuxer_.saw_damage()};

  size_t size = 0;
  if (const uint8_t* settings = av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, &size)) {
    track_ = with_new_settings(demuxer_.name(), demuxer_.track(), channel_, settings, size);
  }
  ++run_size_.packets;
  run_size_.bytes += packet->size;
  run_size_.seconds += to_seconds(packet->duration, track_->time_base);
  lead_in_.push_back({own(av_packet_clone(packet)), demuxer_.saw_damage()});
  Packet newest = lead_in_.back();
  if (std::ssize(lead_in_) > lead_in_packets(*track_->parameters)) lead_in_.erase(lead_in_.begin());
  return newest;
}

bool Decoder::take_end_of_run() {
  const bool is_full =
      run_size_.seconds >= 20 || run_size_.packets >= 1024 || run_size_.bytes >= 2 << 20;
  if (is_full) run_size_ = {};
  return is_full || has_read_all_;
}

// Reading ahead in a pipe would wait for sound that has yet to be spoken, and 16 kHz PCM takes less
// time to decode than to hand over.
bool Decoder::helpers_pay() const {
  if (is_pipe_ || !track_) return false;
  const AVCodecParameters& parameters = *track_->parameters;
  const bool is_pcm = av_get_exact_bits_per_sample(parameters.codec_id) > 0;
  return !(is_pcm && parameters.sample_rate == kSampleRate) && lead_in_packets(parameters) >= 0;
}

void Decoder::hand_out_run() {
  struct Run {
    std::shared_ptr<const Track> track;
    std::vector<Packet> lead_in, packets;
    std::future<Resampler::Past> past;
    std::promise<Resampler::Past> next_past;
  };
  Run run = {track_, lead_in_};
  do {
    run.packets.push_back(read_packet());
  } while (!take_end_of_run());
  run.past = std::exchange(past_, run.next_past.get_future());

  // `run` is a parameter, so that a failure breaks its promise at once and frees the next helper.
  const auto decode = [](Run run) {
    const QuietFfmpeg quiet;
    Output output;
    MonoSound sound;
    PacketDecoder decoder(*run.track, run.lead_in);
    for (const Packet& packet : run.packets) {
      decoder.decode(packet, sound, output.frames);
      if (&packet == run.packets.data()) {
        sound.samples.reserve(sound.samples.size() * run.packets.size());
      }
    }
    const Resampler::Past past = run.past.get();
    Resampler::Past next_past = past;
    next_past.extend(sound);
    run.next_past.set_value(std::move(next_past));
    Resampler resampler(run.track->name, past);
    resampler.convert(sound, output.samples);
    if (!run.packets.back().data) resampler.finish(output.samples);
    return output;
  };
  helped_runs_.push_back(std::async(std::launch::async, decode, std::move(run)));
}

void Decoder::decode_packet() {
  const std::shared_ptr<const Track> track = track_;
  const std::vector<Packet> lead_in = own_run_ ? std::vector<Packet>() : lead_in_;
  const Packet packet = read_packet();
  if (!own_run_) {
    own_run_.emplace(OwnRun{{track ? *track : *track_, lead_in}, {track_->name, past_.get()}});
  }
  sound_.clear();
  output_.frames.clear();
  output_.samples.clear();
  own_run_->decoder.decode(packet, sound_, output_.frames);
  own_run_->resampler.convert(sound_, output_.samples);
  if (has_read_all_) own_run_->resampler.finish(output_.samples);
  bit_rate_ = own_run_->decoder.bit_rate();
  channels_ = own_run_->decoder.channels();
  if (take_end_of_run() && lead_in_packets(*track_->parameters) >= 0) {
    past_ = ready(own_run_->resampler.past());
    own_run_.reset();
  }
}

}  // namespace harken
