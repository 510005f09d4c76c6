// SenseVoice's CTC head: what each task needs of it, and reading its rows into text.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "models/sensevoice.h"
#include "text/hotword_table.h"

namespace harken {

inline constexpr int kSenseVoiceQueryRows = 4;  // they precede a clip's features, and give its tags
inline constexpr int kSenseVoiceRowSamples = SenseVoiceSource::kFramesPerRow * FilterBankSpec::kHop;

// One thread uses it, and it must not outlive the weights.
class SenseVoiceHead {
 public:
  SenseVoiceHead(Ops& ops, const SenseVoiceWeights& weights) : ops_(ops), weights_(weights) {}

  // Both fields belong in the key of a replay that holds score().
  struct Plan {
    int language;  // in kSenseVoiceLanguages, or past its end for any
    int count;     // of tokens to keep for each row
  };

  // Not inside a replay, since a language's first use uploads its mask.
  Plan plan(std::span<Task* const> tasks, bool tapped);
  // `x` has been through the head's norm.
  void score(TopTokens* top, Matrix x, Plan plan) const;
  // After the replay: scores again the `rows` of those tasks whose language is not the plan's.
  void score_other_languages(TopTokens* top, Matrix x, Plan plan, std::span<Task* const> tasks,
                             std::span<const Span> rows) const;

  // Answers a task from its rows, the queries' included.
  void conclude(Task& task, std::span<const TopTokens> rows);

 private:
  void apply_hotwords(std::vector<int>& path, std::span<const TopTokens> rows,
                      const Hotwords& hotwords);

  Ops& ops_;
  const SenseVoiceWeights& weights_;
  std::array<Buffer, kSenseVoiceLanguages.size() + 1> masks_;  // the last stays null
  std::optional<HotwordVocabulary> hotword_vocabulary_;
};

}  // namespace harken
