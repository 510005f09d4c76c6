#include "models/sensevoice_text.h"

#include <algorithm>
#include <cmath>

#include "audio/power.h"
#include "models/sensevoice_weights.h"
#include "text/ctc_search.h"
#include "text/unicode.h"
#include "text/words.h"

namespace harken {
namespace {

// Over music, a CTC model writes a few scattered tokens that it is not sure of.
Verdict judge(const CtcText& text, std::span<const TopTokens> rows,
              std::span<const float> samples) {
  constexpr size_t kFewTokens = 7;
  constexpr float kSure = 0.9F;
  constexpr float kUnsure = 0.7F;
  const size_t count = text.token_rows.size();
  float probability = 0;
  for (const int row : text.token_rows) {
    probability +=
        std::exp(rows[row].logits[0] - rows[row].log_sum_exp) / static_cast<float>(count);
  }
  if (probability >= kSure) return Verdict::kSpeech;
  const bool sparse = count * kSampleRate < samples.size() && count < loud_seconds(samples);
  if (sparse && probability < kUnsure) return Verdict::kNoSpeech;
  return sparse || count <= kFewTokens ? Verdict::kLikely : Verdict::kSpeech;
}

// A row is centred on its time, as in the official code. A token that holds for several rows is
// as probable as the surest of them.
std::vector<Word> time_words(const CtcVocabulary& vocabulary, std::span<const int> path,
                             const CtcText& text, std::span<const TopTokens> rows,
                             int64_t sample_count) {
  const auto start_of = [&](int64_t row) {
    const int64_t centre = (row - kSenseVoiceQueryRows) * kRowSamples;
    return std::clamp<int64_t>(centre - kRowSamples / 2, 0, sample_count);
  };
  std::vector<TimedToken> tokens;
  for (const int first : text.token_rows) {
    TimedToken token = {vocabulary.spelling(path[first]), start_of(first)};
    for (int row = first; row < path.size() && path[row] == path[first]; ++row) {
      token.end = start_of(row + 1);
      token.probability = std::max(token.probability, probability_of(path[row], rows[row]));
    }
    tokens.push_back(std::move(token));
  }
  return group_words(tokens);
}

// Repeats are merged and blanks dropped, but the tags stay.
void list_tokens(Task& task, std::span<const int> path, const CtcVocabulary& vocabulary) {
  task.hearing.tokens.clear();
  for (size_t row = 0; task.request.list_tokens && row < path.size(); ++row) {
    if (path[row] == 0 || (row > 0 && path[row] == path[row - 1])) continue;
    task.hearing.tokens.push_back({path[row], vocabulary.pieces()[path[row]]});
  }
}

}  // namespace

void read_sensevoice_rows(Task& task, std::span<const TopTokens> rows,
                          const CtcVocabulary& vocabulary, TokenHead& head) {
  std::optional<std::vector<int>> best = best_ids(task, rows);
  if (!best) return;
  std::vector<int>& path = *best;
  list_tokens(task, path, vocabulary);
  CtcText text = vocabulary.read(path);
  const std::string language = vocabulary.tag(path[0]);
  task.hearing.token_count = static_cast<int>(text.token_rows.size());
  if (!has_words(text.text)) return;
  // A sentence outweighs the tag, since dropping it would lose speech without a trace.
  const Verdict verdict =
      judge(text, rows, task.request.from_features ? std::span<const float>() : task.samples);
  if (verdict < (language == "nospeech" ? Verdict::kSpeech : Verdict::kLikely)) return;

  // Only now, so that no hotword makes speech of noise.
  if (task.request.hotwords) {
    const HotwordTable& table =
        head.table(*task.request.hotwords, [&](int id) { return vocabulary.spelling(id); });
    std::ranges::copy(search_ctc(rows.subspan(kSenseVoiceQueryRows), table),
                      path.begin() + kSenseVoiceQueryRows);
    text = vocabulary.read(path);
    list_tokens(task, path, vocabulary);
  }

  const auto unless = [](const std::string& tag, const char* unknown) {
    return tag == unknown ? "" : tag;
  };
  task.hearing = {.verdict = verdict,
                  .passages = {{.end = sound_length(task),
                                .text = text.text,
                                .emotion = unless(vocabulary.tag(path[1]), "emo_unknown"),
                                .event = unless(vocabulary.tag(path[2]), "event_unk")}},
                  .token_count = task.hearing.token_count,
                  .language = task.request.language.empty() ? unless(language, "nospeech")
                                                            : task.request.language,
                  .tokens = std::move(task.hearing.tokens)};
  if (task.request.word_times) {
    Passage& passage = task.hearing.passages.front();
    passage.words = time_words(vocabulary, path, text, rows, passage.end);
  }
}

}  // namespace harken
