#include "pipeline/packer.h"

#include <algorithm>

#include "pipeline/loudness.h"

namespace harken {

namespace {

Clip sound_of(const Speech& part, bool with_margins) {
  return with_margins ? part.with_margins : part.bare();
}

}  // namespace

int64_t Piece::start_on_clock(int64_t sample) const {
  for (const Speech& part : parts) {
    const Clip clip = sound_of(part, has_margins);
    if (clip.start + sample < part.end) return std::max(clip.start + sample, part.start);
    sample -= clip.size();
  }
  return parts.back().end;
}

int64_t Piece::end_on_clock(int64_t sample) const {
  int64_t end = parts.front().start;
  for (const Speech& part : parts) {
    const Clip clip = sound_of(part, has_margins);
    if (clip.start + sample > part.start) end = std::min(clip.start + sample, part.end);
    sample -= clip.size();
  }
  return end;
}

std::optional<Piece> Packer::take(const Abilities& model, bool input_ended) {
  if (waiting_.empty()) return std::nullopt;
  auto end = waiting_.begin() + 1;
  int64_t size = waiting_.front().with_margins.size();
  // Margins cost such a model nothing, and without them whisper-base errs a point more.
  const bool has_margins = model.pads_pieces && size <= model.longest_piece;
  if (has_margins) {
    for (; end != waiting_.end() && size + end->with_margins.size() <= model.longest_piece; ++end) {
      size += end->with_margins.size();
    }
    if (end == waiting_.end() && !input_ended) return std::nullopt;
  }
  Piece piece = {
      {waiting_.begin(), end}, has_margins, audible(sound_of(waiting_.front(), has_margins))};
  waiting_.erase(waiting_.begin(), end);
  if (piece.parts.size() > 1) {
    std::vector<float> joined;
    for (const Speech& part : piece.parts) {
      const Clip raised = audible(part.with_margins);
      joined.insert(joined.end(), raised.samples.begin(), raised.samples.end());
    }
    piece.sound = Clip::owning(piece.sound.start, std::move(joined));
  }
  return piece;
}

std::optional<Piece> Packer::take_one(const Abilities& model) {
  if (waiting_.empty()) return std::nullopt;
  Packer alone;
  alone.add(std::move(waiting_.front()));
  waiting_.pop_front();
  return alone.take(model, true);
}

}  // namespace harken
