#include "pipeline/speech_finder.h"

#include <algorithm>
#include <utility>

#include "models/front_end.h"

namespace harken {
namespace {

constexpr int64_t kHop = FilterBankSpec::kHop;

// The same on every device, since a chunk's level is judged as a whole.
constexpr int64_t kChunkFrames = 3000;

constexpr int64_t kLead = 50 * kHop;

int64_t end_of_frames(int64_t count) { return (count - 1) * kHop + FilterBankSpec::kFrame; }

// It never reaches the next speech that the endpointer may find.
int64_t trail_after(const Endpointer& endpointer) {
  return std::clamp(endpointer.lag() - 26, 0, 28) * kHop;
}

}  // namespace

bool SpeechFinder::advance(Scheduler::Source& source, std::vector<Speech>& speech) {
  if (vad_ == nullptr && !stream_.is_live()) {
    advance_without_vad(speech);
    return true;
  }
  bool progressed = false;
  for (; !chunks_.empty() && chunks_.front().ticket.done; chunks_.pop_front()) {
    take_scores(chunks_.front(), speech);
    progressed = true;
  }
  if (progressed && stream_.is_slow()) return true;  // before the next read blocks
  // The lookahead grows with what has been scored, so that an input's first speech is not delayed.
  const int64_t ahead = std::ssize(chunks_) * kChunkFrames * kHop;
  if (stream_.is_live()) {
    if (chunks_.empty()) progressed = request_live_scores(source) || progressed;
  } else if (!has_requested_all_ && ahead <= std::min(lookahead_, endpointer_.frames() * kHop)) {
    has_requested_all_ = !request_scores(source);
    progressed = true;
  }
  if (has_requested_all_ && chunks_.empty()) {
    // Speech that lasts to the end takes the samples after the last whole frame, too.
    if (endpointer_.open_since()) emit(stream_.end(), 0, speech);
    position_ = stream_.end();
    finished_ = progressed = true;
  }
  return progressed;
}

void SpeechFinder::advance_without_vad(std::vector<Speech>& speech) {
  stream_.forget_before(position_);
  const int64_t horizon = position_ + 2 * longest_clip_;
  stream_.read_until(horizon);
  finished_ = stream_.ended() && stream_.end() <= horizon;
  if (finished_) {
    emit(stream_.end(), 0, speech);
  } else {
    cut_overlong(horizon, longest_clip_ / 4, speech);
  }
}

// The frames with the context that their scores depend on, as far as the input reaches.
Clip SpeechFinder::sound_for(int64_t first_frame, int64_t frames) {
  const int64_t begin = std::max<int64_t>(first_frame - vad_->frames_before, 0) * kHop;
  const int64_t end = end_of_frames(first_frame + frames + vad_->frames_after);
  stream_.read_until(end);
  return stream_.clip(std::min(begin, stream_.end()), std::min(end, stream_.end()));
}

// False if there is no frame left to score.
bool SpeechFinder::request_scores(Scheduler::Source& source) {
  const int64_t next = requested_frames_;
  stream_.forget_before(std::min((next - vad_->frames_before) * kHop, position_ - kLead));
  Clip sound = sound_for(next, kChunkFrames);
  if (frame_count(stream_.end()) <= next) return false;

  Chunk& chunk = chunks_.emplace_back();
  chunk.frames = kChunkFrames;
  requested_frames_ += kChunkFrames;
  // A few bytes of a file can stand for hours of zeros.
  if (std::ranges::all_of(sound.samples, [](float sample) { return sample == 0; })) {
    chunk.ticket.silence.assign(frame_count(sound.size()), 1);
    chunk.ticket.done = true;
    chunk.sound = std::move(sound);
    return true;
  }
  chunk.sound = audible(std::move(sound));
  chunk.ticket.samples = chunk.sound.samples;
  source.stage(*vad_->runner, chunk.ticket);
  return true;
}

// Each pass scans its context again, so none is made before it could tell something.
int64_t SpeechFinder::next_news() const {
  constexpr int kLeastFramesInSilence = 10;
  const int frames =
      std::max(endpointer_.frames_to_news(), endpointer_.open_since() ? 1 : kLeastFramesInSilence);
  return end_of_frames(requested_frames_ + frames + (vad_ != nullptr ? vad_->frames_after : 0));
}

// False if there is nothing to score for now.
bool SpeechFinder::request_live_scores(Scheduler::Source& source) {
  if (!stream_.ended() && stream_.end() < next_news()) return false;
  const LoadedVad vad = vad_ != nullptr ? *vad_ : LoadedVad();
  const int64_t ready = frame_count(stream_.end()) - (stream_.ended() ? 0 : vad.frames_after);
  has_requested_all_ = ready <= requested_frames_;
  if (has_requested_all_) return false;
  stream_.forget_before(std::min((checkpoint_.endpointer.frames() - vad.frames_before) * kHop,
                                 checkpoint_.position - kLead));
  Chunk& chunk = chunks_.emplace_back();
  chunk.frames = std::min(ready - requested_frames_, kChunkFrames);
  if (vad_ == nullptr) {
    chunk.sound = stream_.clip(examined(), examined() + chunk.frames * kHop);
    chunk.ticket.silence = gate_.silence(chunk.sound.samples);
    chunk.ticket.done = true;
    requested_frames_ += chunk.frames;
    return true;
  }

  Clip sound = sound_for(requested_frames_, chunk.frames);
  const float peak = peak_of(sound.samples);
  chunk.rewinds = is_faint(recent_peak_) && !is_faint(peak);
  if (peak >= recent_peak_ || !is_faint(peak) || requested_frames_ - peak_frame_ > kChunkFrames) {
    recent_peak_ = peak;
    peak_frame_ = requested_frames_ + chunk.frames;
  }
  if (chunk.rewinds) {
    requested_frames_ = checkpoint_.endpointer.frames();
    chunk.frames = std::min(ready - requested_frames_, kChunkFrames);
    sound = sound_for(requested_frames_, chunk.frames);
  }
  chunk.sound = audible(std::move(sound), recent_peak_);
  chunk.ticket.samples = chunk.sound.samples;
  source.stage(*vad.runner, chunk.ticket);
  requested_frames_ += chunk.frames;
  return true;
}

void SpeechFinder::take_scores(const Chunk& chunk, std::vector<Speech>& speech) {
  if (chunk.ticket.error) std::rethrow_exception(chunk.ticket.error);
  if (chunk.rewinds) {
    endpointer_ = checkpoint_.endpointer;
    position_ = checkpoint_.position;
  }
  const size_t found_before = speech.size();
  const auto scores =
      std::span(chunk.ticket.silence).subspan(endpointer_.frames() - chunk.sound.start / kHop);
  for (const float score : scores.first(std::min<size_t>(scores.size(), chunk.frames))) {
    if (on_score) on_score(score);
    if (const std::optional<FrameRange> closed = endpointer_.push(score)) {
      position_ = std::max(position_, closed->begin * kHop);
      emit(closed->end * kHop, trail_after(endpointer_), speech);
    }
  }
  const int64_t frames = endpointer_.frames();
  const std::optional<int64_t> open_since = endpointer_.open_since();
  position_ = std::max(position_, open_since.value_or(frames - Endpointer::kLookBack) * kHop);
  if (open_since) cut_overlong((frames - endpointer_.lag()) * kHop, longest_clip_ / 4, speech);

  const bool is_settled = !is_faint(recent_peak_) || endpointer_.is_idle() ||
                          speech.size() > found_before ||
                          (!open_since && frames - checkpoint_.endpointer.frames() > kChunkFrames);
  if (is_settled) checkpoint_ = {endpointer_, position_};
}

// Cuts clips off the speech that is known to last until `known_end`, for as long as more than
// `least_left` would be left after a clip of the greatest length.
void SpeechFinder::cut_overlong(int64_t known_end, int64_t least_left,
                                std::vector<Speech>& speech) {
  while (known_end - position_ > longest_clip_ + least_left) {
    // No scrap of a word is left over at the end.
    const int64_t latest = std::min(position_ + longest_clip_, known_end - longest_clip_ / 10);
    const int64_t earliest = position_ + longest_clip_ * 2 / 3;
    const Clip candidates = stream_.clip(earliest, latest);
    speech.push_back(take_until(earliest + quietest_point(candidates.samples), 0));
  }
}

void SpeechFinder::emit(int64_t end, int64_t trail, std::vector<Speech>& speech) {
  cut_overlong(end, 0, speech);
  if (end > position_) speech.push_back(take_until(end, trail));
}

Speech SpeechFinder::take_until(int64_t end, int64_t trail) {
  const int64_t start = std::exchange(position_, end);
  const int64_t first = std::max(start - kLead, std::exchange(given_until_, end + trail));
  return {stream_.clip(first, given_until_), start, end};
}

}  // namespace harken
