#include "models/whisper/attempt.h"

#include <zlib.h>

#include <algorithm>

#include "audio/audio_source.h"

namespace harken {
namespace {

// A phrase that comes several times in a row, in text tokens.
struct Run {
  int first = 0;
  int period = 1;
  int length = 0;  // may end within the phrase

  int repeats() const { return length / period; }
};

std::vector<Run> find_runs(std::span<const int> text) {
  constexpr int kShortestRun = 6;
  const auto size = static_cast<int>(text.size());
  std::vector<Run> runs;
  for (int first = 0; first < size;) {
    Run longest;
    for (int period = 1; first + 2 * period <= size; ++period) {
      int length = period;
      while (first + length < size && text[first + length] == text[first + length - period])
        ++length;
      if (length >= 2 * period && length > longest.length) longest = {first, period, length};
    }
    if (longest.length >= kShortestRun) runs.push_back(longest);
    first += longest.length >= kShortestRun ? longest.length : 1;
  }
  return runs;
}

// A repeat that was spoken has a stretch of sound to itself, and matches it. But equal sounds
// confuse the path, which may give one repeat two of them and the next none. So where most repeats
// are sound, their pace says how many there is time for.
int spoken_repeats(const Run& run, std::span<const TokenPlace> places) {
  constexpr int64_t kShortestToken = kSampleRate / 25;
  constexpr int64_t kShortestPhrase = kSampleRate / 10;
  constexpr float kPoorestFit = 0.4F;  // of the best repeat's
  std::vector<TokenPlace> repeats;
  for (int i = 0; i < run.repeats(); ++i) {
    const auto phrase = places.subspan(run.first + i * run.period, run.period);
    TokenPlace& repeat = repeats.emplace_back(TokenPlace{phrase.front().start, phrase.back().end});
    for (const TokenPlace& token : phrase) repeat.fit += token.fit;
  }
  const float best_fit = std::ranges::max(repeats, {}, &TokenPlace::fit).fit;
  std::vector<int64_t> lengths;
  for (const auto& [start, end, fit] : repeats) {
    const bool has_room = end - start >= std::max(kShortestPhrase, kShortestToken * run.period);
    if (has_room && fit >= kPoorestFit * best_fit) lengths.push_back(end - start);
  }
  const auto sound = static_cast<int>(lengths.size());
  if (2 * sound <= run.repeats()) return std::max(sound, 1);

  std::ranges::sort(lengths);
  const int64_t pace = lengths[(sound - 1) / 2];
  const auto timely = std::max(
      sound, static_cast<int>((repeats.back().end - repeats.front().start + pace / 2) / pace));
  return 4 * timely >= 3 * run.repeats() ? run.repeats() : timely;
}

// The official test, which also catches loops that vary a little.
bool is_repetitive(std::string_view text) {
  constexpr double kHighestRatio = 2.4;
  constexpr size_t kTooShortToTell = 32;  // zlib's framing alone keeps the ratio lower
  if (text.size() < kTooShortToTell) return false;
  uLongf size = compressBound(text.size());
  std::vector<Bytef> packed(size);
  if (compress(packed.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size()) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  return static_cast<double>(text.size()) > kHighestRatio * size;
}

// How many text tokens can stay, if those that are `said_before` do not count.
size_t plausible_length(std::span<const int> text, const std::vector<bool>& said_before,
                        const WhisperVocabulary& vocabulary) {
  constexpr size_t kStep = 4;
  std::string bytes;
  std::vector<size_t> ends = {0};
  for (size_t i = 0; i < text.size(); ++i) {
    if (!said_before[i]) bytes += vocabulary[text[i]];
    ends.push_back(bytes.size());
  }
  size_t length = text.size();
  while (is_repetitive(std::string_view(bytes).substr(0, ends[length])))
    length -= std::min(kStep, length);
  return length;
}

}  // namespace

Attempt make_attempt(const Hypothesis& hypothesis, const WhisperConfig& config) {
  const int count = hypothesis.count;
  Attempt attempt = {
      .tokens = {hypothesis.tokens, hypothesis.tokens + count},
      .log_probabilities = {hypothesis.log_probabilities, hypothesis.log_probabilities + count},
      .score = hypothesis.log_probability / static_cast<float>(count + 1),
      .cut_off = hypothesis.status == Hypothesis::kFull};
  std::ranges::copy_if(attempt.tokens, std::back_inserter(attempt.text),
                       [&](int id) { return id < config.end_token; });
  return attempt;
}

bool repeats_a_phrase(const Attempt& attempt) { return !find_runs(attempt.text).empty(); }

Attempt without_loops(const Attempt& attempt, const WhisperDescription& model) {
  std::vector<bool> said_before(attempt.text.size());
  std::vector<bool> dropped(attempt.text.size());
  bool loops = attempt.cut_off;
  for (const Run& run : find_runs(attempt.text)) {
    const int end = run.first + run.length;
    std::fill(said_before.begin() + run.first + run.period, said_before.begin() + end, true);
    const bool is_last = end == attempt.text.size();
    const int spoken = spoken_repeats(run, attempt.places);
    loops = loops || 2 * spoken < run.repeats();
    // Whole phrases go, so that the start of one more can still lead into what follows.
    const int stop =
        is_last && spoken < run.repeats() ? end : run.first + run.repeats() * run.period;
    std::fill(dropped.begin() + run.first + spoken * run.period, dropped.begin() + stop, true);
  }
  const size_t length = plausible_length(attempt.text, said_before, model.vocabulary);
  std::fill(dropped.begin() + static_cast<ptrdiff_t>(length), dropped.end(), true);
  if (std::ranges::find(dropped, true) == dropped.end()) return attempt;

  Attempt rest = {.score = attempt.score, .loops = loops || length < attempt.text.size()};
  for (size_t i = 0, text = 0; i < attempt.tokens.size(); ++i) {
    const int id = attempt.tokens[i];
    if (id < model.config.end_token) {
      if (dropped[text++]) continue;
      rest.text.push_back(id);
    }
    rest.tokens.push_back(id);
    rest.log_probabilities.push_back(attempt.log_probabilities[i]);
  }
  return rest;
}

}  // namespace harken
