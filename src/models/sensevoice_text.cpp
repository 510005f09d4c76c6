#include "models/sensevoice_text.h"

#include <algorithm>

#include "models/sensevoice_weights.h"
#include "text/ctc_search.h"
#include "text/unicode.h"
#include "text/words.h"

namespace harken {
namespace {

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
  const Verdict verdict = judge_tokens(task, rows, text.token_rows).verdict;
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
