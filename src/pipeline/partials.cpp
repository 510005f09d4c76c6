#include "pipeline/partials.h"

#include <algorithm>
#include <utility>

#include "pipeline/loudness.h"
#include "text/unicode.h"

namespace harken {
namespace {

constexpr int64_t kLongestPiece = 14 * kSampleRate;
constexpr int64_t kShortestPiece = kSampleRate / 2;

}  // namespace

Partials::Partials(Scheduler::Client& client, Request request, int64_t interval_samples)
    : request_(std::move(request)), interval_(interval_samples), source_(client) {
  request_.word_times = false;
  request_.beams = 1;
}

void Partials::restart(int64_t start) {
  if (is_in_flight_) source_.withdraw_spare();
  is_stale_ = true;
  start_ = settled_until_ = start;
  due_ = start + std::max(interval_, kShortestPiece);
  settled_text_.clear();
}

std::optional<int64_t> Partials::due() const {
  return is_in_flight_ ? std::nullopt : std::optional(due_);
}

void Partials::request(const SampleStream& stream, const LoadedModel& model,
                       const std::string& language) {
  if (is_in_flight_ || stream.end() < due_) return;
  int64_t end = stream.end();
  settles_ = end - settled_until_ > kLongestPiece;
  if (settles_) {
    const int64_t earliest = settled_until_ + kLongestPiece / 2;
    end = earliest + quietest_point(stream.clip(earliest, earliest + kLongestPiece / 3).samples);
  } else {
    due_ = std::max(due_, end - interval_ / 2) + interval_;  // keeps the beat of uneven pushes
  }
  sound_ = audible(stream.clip(settled_until_, end));
  static_cast<Task&>(ticket_) = {.samples = sound_.samples, .request = request_};
  const Abilities& can = model.abilities;
  ticket_.request.language = std::ranges::count(can.languages, language) > 0 ? language : "";
  ticket_.spare_samples = can.pads_pieces ? can.longest_piece : sound_.size();
  source_.stage(*model.runner, ticket_);
  sent_at_ = Clock::now();
  is_in_flight_ = true;
  is_stale_ = false;
}

std::optional<Segment> Partials::take() {
  if (!is_in_flight_ || !ticket_.done) return std::nullopt;
  is_in_flight_ = false;
  const Clip sound = std::exchange(sound_, {});
  if (is_stale_ || ticket_.error) return std::nullopt;  // a lasting fault shows in the final text

  const int64_t end = sound.start + sound.size();
  Segment segment = {.start_seconds = seconds(start_),
                     .end_seconds = seconds(end),
                     .text = settled_text_,
                     .language = ticket_.hearing.language};
  if (ticket_.hearing.verdict >= Verdict::kLikely) {
    for (const Passage& passage : ticket_.hearing.passages) {
      append_sentence(segment.text, passage.text);
    }
  }
  if (settles_) {
    settled_text_ = segment.text;
    settled_until_ = end;
    return std::nullopt;
  }
  // A slow device rests for half as long as it worked, so that a final often finds it free.
  const double worked = std::chrono::duration<double>(Clock::now() - sent_at_).count();
  due_ = std::max(due_, end + static_cast<int64_t>(1.5 * worked * kSampleRate));
  return segment;
}

}  // namespace harken
