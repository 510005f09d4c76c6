#include "models/sensevoice_head.h"

#include <algorithm>
#include <cmath>

#include "audio/power.h"
#include "text/ctc_search.h"
#include "text/hotwords.h"
#include "text/unicode.h"
#include "text/words.h"

namespace harken {
namespace {

// CTC's rows are independent, so every token of the rarer spelling pays the odds against it. At
// four to one, 攻势 needs 3.0 to replace 公式, and "knight" 4.3 to replace "night".
constexpr HotwordBonus kHotwordBonus = {.letter = 1, .syllable = 2.5F, .most = 8};

int language_of(const Task& task) {
  return static_cast<int>(
      std::ranges::find(kSenseVoiceLanguages, task.request.language, &SenseVoiceLanguage::code) -
      kSenseVoiceLanguages.begin());
}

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

float probability_of(int id, const TopTokens& row) {
  return std::exp(row.logits[std::ranges::find(row.ids, id) - row.ids] - row.log_sum_exp);
}

// A row is centred on its time, as in the official code. A token that holds for several rows is
// as probable as the surest of them.
std::vector<Word> time_words(const CtcVocabulary& vocabulary, std::span<const int> path,
                             const CtcText& text, std::span<const TopTokens> rows,
                             int64_t sample_count) {
  const auto start_of = [&](int64_t row) {
    const int64_t centre = (row - kSenseVoiceQueryRows) * kSenseVoiceRowSamples;
    return std::clamp<int64_t>(centre - kSenseVoiceRowSamples / 2, 0, sample_count);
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

}  // namespace

SenseVoiceHead::Plan SenseVoiceHead::plan(std::span<Task* const> tasks, bool tapped) {
  bool searches = false;
  for (const Task* task : tasks) {
    searches |= task->request.hotwords != nullptr;
    const int language = language_of(*task);
    if (language == kSenseVoiceLanguages.size() || masks_[language]) continue;
    const std::vector<uint8_t> allowed = weights_.vocabulary.allowed_in(task->request.language);
    Buffer mask = ops_.allocate(allowed.size());
    ops_.upload(mask.get(), std::as_bytes(std::span(allowed)));
    masks_[language] = std::move(mask);
  }
  return {language_of(*tasks.front()), searches || tapped ? TopTokens::kCapacity : 1};
}

void SenseVoiceHead::score(TopTokens* top, Matrix x, Plan plan) const {
  ops_.top_tokens(top, x, *weights_.head.linear,
                  static_cast<const uint8_t*>(masks_[plan.language].get()), plan.count);
}

// The head is a twentieth of the work, so this costs less than a batch for each language.
void SenseVoiceHead::score_other_languages(TopTokens* top, Matrix x, Plan plan,
                                           std::span<Task* const> tasks,
                                           std::span<const Span> rows) const {
  for (size_t i = 0; i < tasks.size(); ++i) {
    const int language = language_of(*tasks[i]);
    if (language == plan.language) continue;
    score(top + rows[i].start, x.slice_rows(rows[i].start, rows[i].length), {language, plan.count});
  }
}

void SenseVoiceHead::conclude(Task& task, std::span<const TopTokens> rows) {
  std::vector<int> path;
  for (const TopTokens& row : rows) {
    if (!std::isfinite(row.log_sum_exp)) {
      task.error = non_finite_error();
      return;
    }
    path.push_back(row.ids[0]);
  }
  const CtcVocabulary& vocabulary = weights_.vocabulary;
  CtcText text = vocabulary.read(path);
  const std::string language = vocabulary.tag(path[0]);
  task.hearing.token_count = static_cast<int>(text.token_rows.size());
  if (!has_words(text.text)) return;
  // A sentence outweighs the tag, since dropping it would lose speech without a trace.
  const Verdict verdict = judge(text, rows, task.samples);
  if (verdict < (language == "nospeech" ? Verdict::kSpeech : Verdict::kLikely)) return;

  // Only now, so that no hotword makes speech of noise.
  if (task.request.hotwords) {
    apply_hotwords(path, rows, *task.request.hotwords);
    text = vocabulary.read(path);
  }

  const auto unless = [](const std::string& tag, const char* unknown) {
    return tag == unknown ? "" : tag;
  };
  task.hearing = {.verdict = verdict,
                  .passages = {{.end = static_cast<int64_t>(task.samples.size()),
                                .text = text.text,
                                .emotion = unless(vocabulary.tag(path[1]), "emo_unknown"),
                                .event = unless(vocabulary.tag(path[2]), "event_unk")}},
                  .token_count = task.hearing.token_count,
                  .language = task.request.language.empty() ? unless(language, "nospeech")
                                                            : task.request.language};
  if (task.request.word_times) {
    Passage& passage = task.hearing.passages.front();
    passage.words = time_words(vocabulary, path, text, rows, passage.end);
  }
}

void SenseVoiceHead::apply_hotwords(std::vector<int>& path, std::span<const TopTokens> rows,
                                    const Hotwords& hotwords) {
  if (!hotword_vocabulary_) {
    std::vector<std::string> pieces(weights_.vocabulary.size());
    for (int id = 0; id < pieces.size(); ++id) pieces[id] = weights_.vocabulary.spelling(id);
    hotword_vocabulary_.emplace(pieces, kHotwordBonus);
  }
  const HotwordTable& table = hotwords.table(*hotword_vocabulary_);
  std::ranges::copy(search_ctc(rows.subspan(kSenseVoiceQueryRows), table),
                    path.begin() + kSenseVoiceQueryRows);
}

}  // namespace harken
