#include "models/whisper/alignment.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "audio/audio_source.h"
#include "models/whisper/config.h"

namespace harken {
namespace {

constexpr int kBlocksPerSecond = 100;

double seconds_of(int64_t samples) { return static_cast<double>(samples) / kSampleRate; }

enum Move : uint8_t { kDiagonal, kDown, kAcross };

// Dynamic time warping: the move by which the best path from the first cell reaches each one.
std::vector<Move> best_moves(const float* values, int stride, int rows, int columns) {
  std::vector<Move> moves(static_cast<size_t>(rows) * columns);
  std::vector<float> above(columns + 1, -INFINITY);
  std::vector<float> totals(columns + 1, -INFINITY);
  above[0] = 0;
  Move* move = moves.data();
  for (int r = 0; r < rows; ++r, values += stride) {
    float left = -INFINITY;
    for (int c = 0; c < columns; ++c) {
      const float upper = std::max(above[c], above[c + 1]);
      *move++ = upper <= left ? kAcross : above[c] > above[c + 1] ? kDiagonal : kDown;
      totals[c + 1] = left = values[c] + std::max(upper, left);
    }
    totals[0] = -INFINITY;
    above.swap(totals);
  }
  return moves;
}

}  // namespace

std::vector<TokenPlace> place_tokens(const Affinity& affinity, int first, int count) {
  const float* values = &affinity.values[static_cast<size_t>(first) * affinity.stride];
  const std::vector<Move> moves = best_moves(values, affinity.stride, count + 1, affinity.columns);
  std::vector<TokenPlace> places(count + 1, {.fit = -INFINITY});
  for (int r = count, c = affinity.columns - 1; r >= 0;) {
    places[r].start = int64_t{c} * WhisperConfig::kSamplesPerRow;
    places[r].fit = std::max(places[r].fit,
                             values[r * affinity.stride + c] / static_cast<float>(affinity.heads));
    const Move move = c == 0 ? kDown : r == 0 ? kAcross : moves[r * affinity.columns + c];
    if (move != kAcross) --r;
    if (move != kDown) --c;
  }
  for (int r = 0; r < count; ++r) places[r].end = places[r + 1].start;
  places.pop_back();
  return places;
}

PauseTrimmer::PauseTrimmer(std::span<const float> samples) {
  // Differences leave out hum and rumble, which can be as strong as the speech.
  constexpr size_t kBlock = kSampleRate / kBlocksPerSecond;
  for (; samples.size() >= kBlock; samples = samples.subspan(kBlock)) {
    const float* first = samples.data();
    powers_.push_back(std::transform_reduce(first + 1, first + kBlock, first, 0.0F, std::plus(),
                                            [](float a, float b) { return (a - b) * (a - b); }));
  }
  if (powers_.empty()) return;
  std::vector<float> ordered = powers_;
  const auto tenth = ordered.begin() + std::ssize(ordered) / 10;
  std::ranges::nth_element(ordered, tenth);
  background_ = *tenth;
}

void PauseTrimmer::trim(std::span<Word> words, int64_t start, int64_t end, int64_t limit) const {
  if (words.empty()) return;
  // Over music no pause is quiet, and the model's own times are all that there is to go by.
  constexpr double kShortestWord = 0.1;
  constexpr double kLongestWord = 2;
  constexpr double kLongestTail = 0.5;
  Word& first = words.front();
  Word& last = words.back();
  first.start_seconds =
      std::max(first.start_seconds, std::min(seconds_of(start), first.end_seconds - kShortestWord));
  last.end_seconds = std::min(last.end_seconds, std::max(seconds_of(end) + kLongestTail,
                                                         last.start_seconds + kShortestWord));

  double latest = std::max(last.end_seconds, seconds_of(limit));
  for (size_t i = words.size(); i-- > 0;) {
    Word& word = words[i];
    word.start_seconds = std::max(word.start_seconds, word.end_seconds - kLongestWord);
    fit_to_sound(word, std::min(latest, word.end_seconds + kLongestTail));
    latest = word.start_seconds;
  }
}

// The attention moves on to a word while the one before is still sounding. So a word is the last
// burst of sound in its stretch, and may last until `latest`.
void PauseTrimmer::fit_to_sound(Word& word, double latest) const {
  constexpr int kShortestPause = 15;  // blocks; a stop consonant closes for less
  constexpr int kShortestBurst = 4;
  const auto block_at = [&](double seconds) {
    return static_cast<int>(
        std::min<int64_t>(std::lround(seconds * kBlocksPerSecond), std::ssize(powers_)));
  };
  const int first = block_at(word.start_seconds);
  const int end = block_at(word.end_seconds);
  if (first >= end) return;
  const float peak = *std::max_element(powers_.begin() + first, powers_.begin() + end);
  const float least = std::max(peak / 1000, std::min(8 * background_, peak / 10));

  struct Burst {
    int first = 0;
    int end = 0;
    int loud = 0;
  };
  Burst chosen;
  Burst burst;
  for (int block = first; block < block_at(latest); ++block) {
    if (!(powers_[block] > least)) continue;
    if (burst.loud == 0 || block - burst.end >= kShortestPause) {
      if (block >= end) break;
      burst = {.first = block};
    }
    burst.end = block + 1;
    if (++burst.loud >= kShortestBurst) chosen = burst;
  }
  if (chosen.loud == 0) return;
  word.end_seconds = std::min(static_cast<double>(chosen.end) / kBlocksPerSecond, latest);
  word.start_seconds =
      std::clamp(static_cast<double>(chosen.first) / kBlocksPerSecond, word.start_seconds,
                 std::max(word.start_seconds, word.end_seconds));
}

}  // namespace harken
