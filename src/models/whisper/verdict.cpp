#include "models/whisper/verdict.h"

namespace harken {
namespace {

// The figures beside these are from tiny, base, small and turbo, on clips made for the purpose.
constexpr float kSureLanguage = 0.9F;    // other sound reached 0.86
constexpr float kLikelyLanguage = 0.7F;  // bursts and beeps reached 0.63; most words pass 0.74
constexpr float kSilent = 0.6F;          // the official threshold of the no-speech probability
constexpr float kSuspect = 0.3F;         // sentences stayed under 0.21
constexpr float kClearlySpoken = 0.03F;  // music went down to 0.07
constexpr float kUninformative = 1e-6F;  // only a model that never learned the token goes so low
constexpr double kOneWordSeconds = 1.5;
constexpr int kLongestStockPhrase = 7;  // tokens, as in "Thank you for watching!"

}  // namespace

std::optional<Verdict> judge_unheard(const Evidence& evidence) {
  if (evidence.language >= kSureLanguage) return Verdict::kSpeech;
  if (evidence.loud_seconds <= kOneWordSeconds) {
    if (evidence.language >= kLikelyLanguage) return Verdict::kSpeech;
    if (evidence.no_speech < kUninformative) return Verdict::kUnlikely;
    return evidence.no_speech > kSilent ? Verdict::kNoSpeech : Verdict::kSpeech;
  }
  if (evidence.no_speech > kSilent) return Verdict::kNoSpeech;
  if (evidence.no_speech >= kUninformative && evidence.no_speech < kClearlySpoken) {
    return Verdict::kSpeech;
  }
  return std::nullopt;
}

Verdict judge(const Evidence& evidence, const Attempt& attempt) {
  if (const std::optional<Verdict> verdict = judge_unheard(evidence)) return *verdict;
  // People say three tokens a second or more; invented text is a stock phrase, or a loop.
  const auto tokens = static_cast<double>(attempt.text.size());
  if (tokens < evidence.loud_seconds) return Verdict::kNoSpeech;
  if (tokens > kLongestStockPhrase && attempt.acceptable()) return Verdict::kSpeech;
  if (evidence.no_speech < kUninformative) return Verdict::kUnlikely;
  // A sentence can be as short as a stock phrase, but then it fills the time that it takes.
  const bool is_fluent = attempt.acceptable() && evidence.language >= kLikelyLanguage &&
                         tokens >= 3 * evidence.loud_seconds;
  return evidence.no_speech > kSuspect && !is_fluent ? Verdict::kNoSpeech : Verdict::kSpeech;
}

}  // namespace harken
