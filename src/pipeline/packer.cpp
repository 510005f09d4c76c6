#include "pipeline/packer.h"

#include <algorithm>

#include "pipeline/loudness.h"

namespace harken {

int64_t Piece::start_on_clock(int64_t sample) const {
  for (const Clip& part : parts) {
    if (sample < part.size()) return part.start + std::max<int64_t>(sample, 0);
    sample -= part.size();
  }
  return parts.back().start + parts.back().size() - 1;
}

std::optional<Piece> Packer::take(const Abilities& model, bool input_ended) {
  if (waiting_.empty()) return std::nullopt;
  auto end = waiting_.begin() + 1;
  if (model.pads_pieces) {
    int64_t size = waiting_.front().size();
    while (end != waiting_.end() && size + end->size() <= model.longest_piece)
      size += end++->size();
    if (end == waiting_.end() && !input_ended) return std::nullopt;
  }
  Piece piece = {.parts = {waiting_.begin(), end}, .sound = audible(waiting_.front())};
  waiting_.erase(waiting_.begin(), end);
  if (piece.parts.size() > 1) {
    std::vector<float> joined;
    for (const Clip& part : piece.parts) {
      const Clip raised = audible(part);
      joined.insert(joined.end(), raised.samples.begin(), raised.samples.end());
    }
    piece.sound = Clip::owning(piece.sound.start, std::move(joined));
  }
  return piece;
}

}  // namespace harken
