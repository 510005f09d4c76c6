#include "models/whisper/reading.h"

#include <zlib.h>

#include <algorithm>
#include <numeric>

#include "audio/audio_source.h"
#include "text/unicode.h"

namespace harken {
namespace {

bool is_repetitive(const std::string& text) {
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

double mean_power(std::span<const float> samples) {
  return std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0) /
         static_cast<double>(std::max<size_t>(samples.size(), 1));
}

// Whether more than a second after `from` is about as loud as what was transcribed before it.
// Whisper sometimes ends early, and that would lose the rest of the window.
bool speech_may_remain(std::span<const float> samples, size_t from) {
  constexpr size_t kBlock = kSampleRate / 10;
  constexpr int kLoudBlocks = 12;
  if (samples.size() - from < kBlock * kLoudBlocks) return false;
  const double loud = mean_power(samples.first(from)) / 20;
  int blocks = 0;
  for (size_t at = from; at + kBlock <= samples.size(); at += kBlock) {
    blocks += mean_power(samples.subspan(at, kBlock)) > loud ? 1 : 0;
  }
  return blocks >= kLoudBlocks;
}

}  // namespace

Attempt assess(const Hypothesis& hypothesis, const WhisperDescription& model) {
  Attempt attempt = {
      .tokens = {hypothesis.tokens, hypothesis.tokens + hypothesis.count},
      .score = hypothesis.log_probability / static_cast<float>(hypothesis.count + 1)};
  std::string text;
  for (const int id : attempt.tokens) {
    if (id < model.config.end_token) text += model.vocabulary[id];
  }
  attempt.repetitive = is_repetitive(clean_text(text));
  return attempt;
}

Verdict judge(const Evidence& evidence) {
  return evidence.no_speech > 0.6F ? Verdict::kNoSpeech : Verdict::kSpeech;
}

Verdict judge(const Evidence& evidence, const Attempt& greedy) {
  if (evidence.no_speech > 0.3F && !greedy.acceptable()) return Verdict::kNoSpeech;
  return judge(evidence);
}

Reading read_window(std::span<const int> tokens, std::span<const float> samples,
                    const WhisperDescription& model) {
  const int first_time = model.config.first_time_token();
  const auto size = static_cast<int64_t>(samples.size());
  const auto is_time = [&](size_t i) { return tokens[i] >= first_time; };

  Reading reading = {.consumed = size};
  Passage open;
  std::string bytes;
  const auto close = [&](int64_t end) {
    // A character can be split between tokens, and so between segments.
    const size_t whole = bytes.size() - unfinished_character(bytes);
    open.text = clean_text(bytes.substr(0, whole));
    bytes.erase(0, whole);
    open.end = end;
    // What is said to start after the sound has ended is invented.
    if (has_words(open.text) && open.start < size) reading.passages.push_back(open);
    open = {.start = end};
  };

  int64_t closed_at = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (is_time(i)) {
      const int64_t time =
          std::min(int64_t{tokens[i] - first_time} * WhisperConfig::kSamplesPerRow, size);
      if (i > 0 && !is_time(i - 1)) close(closed_at = time);
      open.start = time;
    } else if (tokens[i] < model.config.end_token) {
      bytes += model.vocabulary[tokens[i]];
    }
  }

  const bool ends_open = !tokens.empty() && !is_time(tokens.size() - 1);
  if (closed_at > 0 && (ends_open || speech_may_remain(samples, closed_at))) {
    reading.consumed = closed_at;
  } else if (ends_open) {
    close(size);
  }
  return reading;
}

}  // namespace harken
