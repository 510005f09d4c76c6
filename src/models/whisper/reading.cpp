#include "models/whisper/reading.h"

#include <zlib.h>

#include <algorithm>
#include "audio/power.h"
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

// Whether more than a second after `from` is about as loud as what was transcribed before it.
// Whisper sometimes ends early, and that would lose the rest of the window.
bool speech_may_remain(std::span<const float> samples, size_t from) {
  constexpr size_t kBlock = kSampleRate / 10;
  constexpr int kLoudBlocks = 12;
  if (samples.size() - from < kBlock * kLoudBlocks) return false;
  const std::vector<float> before = block_powers(samples.first(from), from);
  const auto is_loud = [&](float power) { return power > before[0] / 20; };
  return std::ranges::count_if(block_powers(samples.subspan(from), kBlock), is_loud) >= kLoudBlocks;
}

}  // namespace

Attempt assess(const Hypothesis& hypothesis, const WhisperDescription& model) {
  Attempt attempt = {
      .tokens = {hypothesis.tokens, hypothesis.tokens + hypothesis.count},
      .score = hypothesis.log_probability / static_cast<float>(hypothesis.count + 1)};
  std::string text;
  for (const int id : attempt.tokens) {
    if (id >= model.config.end_token) continue;
    text += model.vocabulary[id];
    ++attempt.text_tokens;
  }
  attempt.repetitive = is_repetitive(clean_text(text));
  return attempt;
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
    // Each pass must get somewhere, or a window could take a pass for every 20 ms.
    reading.consumed = std::min(std::max<int64_t>(closed_at, kSampleRate / 2), size);
  } else if (ends_open) {
    close(size);
  }
  return reading;
}

}  // namespace harken
