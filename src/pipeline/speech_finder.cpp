#include "pipeline/speech_finder.h"

#include <algorithm>
#include <utility>

#include "models/front_end.h"
#include "pipeline/loudness.h"

namespace harken {
namespace {

constexpr int64_t kHop = FilterBankSpec::kHop;

// The same on every device, since a chunk's level is judged as a whole.
constexpr int64_t kChunkFrames = 3000;

// The trail is as long as can be without reaching the next speech that the endpointer may find.
constexpr int64_t kLead = 50 * kHop;
constexpr int64_t kTrail = 28 * kHop;

}  // namespace

bool SpeechFinder::advance(Scheduler::Source& source, std::vector<Speech>& speech) {
  if (vad_ == nullptr) {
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
  if (!has_requested_all_ && ahead <= std::min(lookahead_, endpointer_.frames() * kHop)) {
    has_requested_all_ = !request_scores(source);
    progressed = true;
  }
  if (has_requested_all_ && chunks_.empty()) {
    // Speech that lasts to the end takes the samples after the last whole frame, too.
    if (endpointer_.open_since()) emit(stream_.end(), 0, speech);
    position_ = stream_.end();
    finished_ = true;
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

// False if there is no frame left to score.
bool SpeechFinder::request_scores(Scheduler::Source& source) {
  const int64_t next = requested_frames_;
  const int64_t begin = std::max<int64_t>(next - vad_->frames_before, 0) * kHop;
  const int64_t last_frame = next + kChunkFrames + vad_->frames_after - 1;
  const int64_t end = last_frame * kHop + FilterBankSpec::kFrame;
  stream_.forget_before(std::min(begin, position_ - kLead));
  stream_.read_until(end);
  if (frame_count(stream_.end()) <= next) return false;

  Chunk& chunk = chunks_.emplace_back();
  chunk.sound = audible(stream_.clip(begin, std::min(end, stream_.end())));
  chunk.ticket.samples = chunk.sound.samples;
  source.stage(*vad_->runner, chunk.ticket);
  requested_frames_ += kChunkFrames;
  return true;
}

void SpeechFinder::take_scores(const Chunk& chunk, std::vector<Speech>& speech) {
  if (chunk.ticket.error) std::rethrow_exception(chunk.ticket.error);
  const auto scores =
      std::span(chunk.ticket.silence).subspan(endpointer_.frames() - chunk.sound.start / kHop);
  for (const float score : scores.first(std::min<size_t>(scores.size(), kChunkFrames))) {
    if (const std::optional<FrameRange> closed = endpointer_.push(score)) {
      position_ = std::max(position_, closed->begin * kHop);
      emit(closed->end * kHop, kTrail, speech);
    }
  }
  const int64_t frames = endpointer_.frames();
  const std::optional<int64_t> open_since = endpointer_.open_since();
  position_ = std::max(position_, open_since.value_or(frames - Endpointer::kLookBack) * kHop);
  if (open_since) cut_overlong((frames - Endpointer::kLag) * kHop, longest_clip_ / 4, speech);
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
