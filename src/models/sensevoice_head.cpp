#include "models/sensevoice_head.h"

#include <algorithm>
#include <cmath>

#include "audio/power.h"
#include "text/unicode.h"

namespace harken {
namespace {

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
  const CtcText text = vocabulary.read(path);
  const std::string language = vocabulary.tag(path[0]);
  task.hearing.token_count = static_cast<int>(text.token_rows.size());
  if (!has_words(text.text)) return;
  // A sentence outweighs the tag, since dropping it would lose speech without a trace.
  const Verdict verdict = judge(text, rows, task.samples);
  if (verdict < (language == "nospeech" ? Verdict::kSpeech : Verdict::kLikely)) return;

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
}

}  // namespace harken
