#include "models/whisper/reading.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "audio/power.h"
#include "models/whisper/prompt.h"
#include "text/unicode.h"
#include "text/words.h"

namespace harken {
namespace {

// What lies between two times.
struct Stretch {
  int64_t start = 0;
  int64_t end = 0;
  std::vector<TimedToken> tokens;

  std::string bytes() const {
    std::string all;
    for (const TimedToken& token : tokens) all += token.bytes;
    return all;
  }
};

// A character can be split between tokens, and so between stretches.
std::vector<TimedToken> take_unfinished(Stretch& stretch) {
  std::vector<TimedToken> taken;
  for (size_t left = unfinished_character(stretch.bytes()); left > 0;) {
    TimedToken& last = stretch.tokens.back();
    const size_t kept = last.bytes.size() - std::min(left, last.bytes.size());
    left -= taken.insert(taken.begin(), last)->bytes.erase(0, kept).size();
    last.bytes.resize(kept);
    if (kept == 0) stretch.tokens.pop_back();
  }
  return taken;
}

// Whisper's Chinese has ASCII marks, or only spaces and segments where marks belong.
void punctuate_chinese(Stretch& stretch, bool is_last) {
  constexpr std::string_view kNarrow = ",.?!:; ";
  constexpr std::string_view kWide[] = {"，", "。", "？", "！", "：", "；", "，"};
  const std::string all = stretch.bytes();
  const auto han_before = [&](size_t at) {
    const std::u32string text = code_points(all.substr(0, at));
    return !text.empty() && writing_of(text.back()) == Writing::kHan;
  };
  const auto han_after = [&](size_t at) {
    const std::u32string text = code_points(all.substr(at + 1));
    return !text.empty() && writing_of(text.front()) == Writing::kHan;
  };
  size_t at = 0;
  for (TimedToken& token : stretch.tokens) {
    std::string bytes;
    for (const char byte : token.bytes) {
      const size_t mark = kNarrow.find(byte);
      const bool widens =
          mark != std::string_view::npos && (byte == ' '   ? han_before(at) && han_after(at)
                                             : byte == '.' ? han_before(at) && all[at + 1] != '.'
                                                           : han_before(at) || han_after(at));
      bytes += widens ? kWide[mark] : std::string_view(&byte, 1);
      ++at;
    }
    token.bytes = std::move(bytes);
  }
  if (han_before(all.size())) stretch.tokens.back().bytes += is_last ? "。" : "，";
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

Reading read_window(const Attempt& attempt, std::span<const float> samples,
                    const WhisperDescription& model, ReadingOptions options) {
  const std::vector<int>& tokens = attempt.tokens;
  const int first_time = model.config.first_time_token();
  const auto size = static_cast<int64_t>(samples.size());
  const auto is_time = [&](size_t i) { return tokens[i] >= first_time; };

  std::vector<Stretch> stretches;
  Stretch open;
  const auto close = [&](int64_t end) {
    Stretch next = {.start = end, .tokens = take_unfinished(open)};
    open.end = end;
    const std::string text = clean_text(open.bytes());
    const bool echoes = options.chinese && text == kChineseExample;
    // What is said to start after the sound has ended is invented.
    if (has_words(text) && open.start < size && !echoes) stretches.push_back(std::move(open));
    open = std::move(next);
  };

  int64_t closed_at = 0;
  for (size_t i = 0, text = 0; i < tokens.size(); ++i) {
    if (is_time(i)) {
      const int64_t time =
          std::min(int64_t{tokens[i] - first_time} * WhisperConfig::kSamplesPerRow, size);
      if (i > 0 && !is_time(i - 1)) close(closed_at = time);
      open.start = time;
    } else if (tokens[i] < model.config.end_token) {
      const TokenPlace place = options.words ? attempt.places[text++] : TokenPlace();
      open.tokens.push_back({std::string(model.vocabulary[tokens[i]]), place.start, place.end,
                             std::min(std::exp(attempt.log_probabilities[i]), 1.0F)});
    }
  }

  Reading reading = {.consumed = size};
  const bool ends_open = !tokens.empty() && !is_time(tokens.size() - 1);
  if (closed_at > 0 && (ends_open || speech_may_remain(samples, closed_at))) {
    // Each pass must get somewhere, or a window could take a pass for every 20 ms.
    reading.consumed = std::min(std::max<int64_t>(closed_at, kSampleRate / 2), size);
  } else if (ends_open) {
    close(size);
  }

  const PauseTrimmer trimmer(options.words ? samples : samples.first(0));
  // Backwards, so that a passage knows where the next one starts.
  reading.passages.resize(stretches.size());
  int64_t limit = reading.consumed;
  for (size_t i = stretches.size(); i-- > 0;) {
    Stretch& stretch = stretches[i];
    if (options.chinese) punctuate_chinese(stretch, i + 1 == stretches.size());
    Passage& passage =
        reading.passages[i] = {stretch.start, stretch.end, clean_text(stretch.bytes())};
    if (!options.words) continue;
    for (TimedToken& token : stretch.tokens) {
      token.start = std::min(token.start, limit);
      token.end = std::min(token.end, limit);
    }
    passage.words = group_words(stretch.tokens);
    trimmer.trim(passage.words, stretch.start, stretch.end, limit);
    passage.end = std::llround(passage.words.back().end_seconds * kSampleRate);
    passage.start = limit = std::llround(passage.words.front().start_seconds * kSampleRate);
  }
  return reading;
}

}  // namespace harken
