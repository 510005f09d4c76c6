#include "text/cues.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <span>

#include "audio/audio_source.h"
#include "base/error.h"
#include "text/unicode.h"
#include "text/words.h"

namespace harken {
namespace {

constexpr int64_t kLeastMs = 800;       // on screen, where there is room
constexpr int64_t kLingerMs = 500;      // after the last word
constexpr int64_t kPauseMs = 400;       // CTC marks are brief, so shorter gaps are within speech
constexpr int64_t kLongPauseMs = 1200;  // no cue spans one
constexpr int64_t kMostDelayMs = 3000;  // for a cue that waits for the other channel's
constexpr double kNever = std::numeric_limits<double>::infinity();

// What it costs to end a cue or a line at each kind of place.
constexpr double kAtSentence = 0;
constexpr double kAtClause = 2;
constexpr double kAtSpace = 6;
constexpr double kInRun = 8;  // of Chinese or Japanese, and so perhaps inside a word

// Words that no break may part.
struct Unit {
  std::string text;
  bool space_before;
  int64_t start_ms;
  int64_t end_ms;
  int width;
  double break_cost = kAtSentence;  // after it
  int64_t pause_ms = 0;
};

bool is_among(char32_t c, std::u32string_view set) {
  return set.find(c) != std::u32string_view::npos;
}

bool is_inseparable(char32_t left, const Word& right) {
  constexpr std::u32string_view kNumerals =
      U"0123456789〇零一二两兩三四五六七八九十百千万萬亿億点點";
  constexpr std::u32string_view kNeverFirst =
      U"々ゝゞヽヾーぁぃぅぇぉっゃゅょゎァィゥェォッャュョヮヵヶ";
  const char32_t first = code_points(right.text).front();
  return (is_among(left, kNumerals) && is_among(first, kNumerals)) || is_among(first, kNeverFirst);
}

double cost_of_break(const Unit& left, const Unit& right) {
  const std::u32string text = code_points(left.text);
  for (auto c = text.rbegin(); c != text.rend() && !is_word_character(*c); ++c) {
    if (!is_among(*c, U".!?…。！？؟।")) continue;
    // So short a word before a full stop is more often "Mr." or an initial than a sentence's end.
    const bool abbreviated = *c == '.' && text.size() <= 4 && fold_case(text[0]) != text[0];
    if (!abbreviated || left.pause_ms >= kPauseMs) return kAtSentence;
    return kAtSpace;
  }
  if (is_among(text.back(), U",;:—–，、；：،") || left.pause_ms >= kPauseMs) return kAtClause;
  const double plain = right.space_before || !is_word_character(text.back()) ? kAtSpace : kInRun;
  return plain - static_cast<double>(left.pause_ms) / kPauseMs;
}

// Lays out one segment. Widths are in parts of a line that both kinds of character divide evenly.
class Typesetter {
 public:
  Typesetter(const Segment& segment, const CueOptions& options)
      : options_(options),
        line_(options.line_length * options.cjk_line_length),
        most_ms_(to_milliseconds(options.most_seconds)),
        label_(channel_label(segment.channel)),
        label_width_(width_of(label_)) {
    if (!segment.words.empty()) {
      add_units(segment.words);
      return;
    }
    const TimedToken whole = {segment.text, std::llround(segment.start_seconds * kSampleRate),
                              std::llround(segment.end_seconds * kSampleRate)};
    add_units(group_words({&whole, 1}));
  }

  // The cheapest way to cut the units into cues. Their times are those of the speech.
  std::vector<Cue> cues() const {
    std::vector<Choice> best(units_.size() + 1);  // for the units from each on
    best.back().cost = 0;
    for (size_t first = units_.size(); first-- > 0;) best[first] = choose_cue(first, best);
    std::vector<Cue> cues;
    for (size_t first = 0; first < units_.size(); first = best[first].end) {
      const auto units = std::span(units_).subspan(first, best[first].end - first);
      cues.push_back(
          {units.front().start_ms, units.back().end_ms, break_lines(units, best[first].lines)});
    }
    return cues;
  }

 private:
  struct Choice {
    double cost = kNever;
    size_t end = 0;
    int lines = 0;
  };

  int width_of(std::string_view text) const {
    int width = 0;
    for (const char32_t c : code_points(text)) {
      const bool wide = is_unspaced(c) || writing_of(c) == Writing::kHangul;
      width += wide ? options_.line_length : options_.cjk_line_length;
    }
    return width;
  }

  int width_within_line(const Unit& unit) const {
    return unit.width + (unit.space_before ? options_.cjk_line_length : 0);
  }

  static void append(std::string& text, const Unit& unit) {
    text += unit.space_before ? " " + unit.text : unit.text;
  }

  void add_units(std::span<const Word> words) {
    for (const Word& word : words) {
      Unit unit = {clean_text(word.text), word.space_before, to_milliseconds(word.start_seconds),
                   to_milliseconds(word.end_seconds)};
      if (unit.text.empty()) continue;
      unit.width = width_of(unit.text);
      if (units_.empty()) {
        units_.push_back(std::move(unit));
        continue;
      }
      Unit& last = units_.back();
      unit.start_ms = std::max(unit.start_ms, last.start_ms);
      unit.end_ms = std::max({unit.end_ms, unit.start_ms, last.end_ms});
      last.pause_ms = std::max<int64_t>(unit.start_ms - last.end_ms, 0);
      const int joined_width = last.width + width_within_line(unit);
      if (is_inseparable(code_points(last.text).back(), word) && last.pause_ms < kLongPauseMs &&
          label_width_ + joined_width <= line_ && unit.end_ms - last.start_ms <= most_ms_) {
        append(last.text, unit);
        last.end_ms = unit.end_ms;
        last.width = joined_width;
      } else {
        last.break_cost = cost_of_break(last, unit);
        units_.push_back(std::move(unit));
      }
    }
  }

  // Costs favour few cues of even size that end at good places, hold no sentence's end or pause,
  // and can stay long enough to be read.
  Choice choose_cue(size_t first, std::span<const Choice> rest) const {
    constexpr double kEachCue = 1.5;
    constexpr double kFullCue = 4;
    constexpr double kHeldBreak = 2;
    constexpr double kTooBrief = 12;
    const int64_t start_ms = units_[first].start_ms;
    Choice best;
    int lines = 1;
    int used = label_width_ + units_[first].width;
    double fullness = 0;
    double held = 0;
    for (size_t last = first;; ++last) {
      const Unit& unit = units_[last];
      const bool final = last + 1 == units_.size();
      const int64_t room_ms =
          (final ? unit.end_ms + kLingerMs : units_[last + 1].start_ms) - start_ms;
      fullness += static_cast<double>(unit.width) / (line_ * options_.most_lines);
      const double cost = kEachCue + kFullCue * fullness * fullness + held +
                          (room_ms < kLeastMs ? kTooBrief : 0) + unit.break_cost +
                          rest[last + 1].cost;
      if (cost < best.cost) best = {cost, last + 1, lines};

      if (final || unit.pause_ms >= kLongPauseMs || units_[last + 1].end_ms - start_ms > most_ms_)
        return best;
      if (unit.break_cost == kAtSentence) held += kHeldBreak;
      if (unit.pause_ms >= kPauseMs)
        held += kHeldBreak * static_cast<double>(unit.pause_ms) / kPauseMs;
      used += width_within_line(units_[last + 1]);
      if (used > line_) {
        if (++lines > options_.most_lines) return best;
        used = units_[last + 1].width;
      }
    }
  }

  // Into `count` lines of even length that end at good places.
  std::vector<std::string> break_lines(std::span<const Unit> units, int count) const {
    constexpr double kFullLine = 16;
    // best[n][i] sets the units from i on in n lines.
    std::vector best(count + 1, std::vector<Choice>(units.size() + 1));
    best[0].back().cost = 0;
    for (int n = 1; n <= count; ++n) {
      for (size_t first = 0; first < units.size(); ++first) {
        int width = (first == 0 ? label_width_ : 0) + units[first].width;
        for (size_t end = first + 1;; ++end) {
          const double fullness = static_cast<double>(width) / line_;
          const double cost =
              kFullLine * fullness * fullness + units[end - 1].break_cost + best[n - 1][end].cost;
          if (cost < best[n][first].cost) best[n][first] = {cost, end};
          if (end == units.size()) break;
          width += width_within_line(units[end]);
          if (width > line_) break;
        }
      }
    }
    std::vector<std::string> lines;
    for (size_t next = 0; count > 0; --count) {
      const size_t end = best[count][next].end;
      lines.push_back((next == 0 ? label_ : "") + units[next].text);
      while (++next < end) append(lines.back(), units[next]);
    }
    return lines;
  }

  const CueOptions& options_;
  const int line_;
  const int64_t most_ms_;
  const std::string label_;
  const int label_width_;
  std::vector<Unit> units_;
};

struct Spoken {
  Cue cue;
  int channel;
};

// Where both channels speak at once, their cues take turns: the later waits until the earlier has
// had half its time.
void take_turns(std::span<Spoken> spoken) {
  bool contended = false;
  for (size_t i = 1; i < spoken.size(); ++i) {
    const Cue& earlier = spoken[i - 1].cue;
    Cue& cue = spoken[i].cue;
    int64_t start_ms = std::max(cue.start_ms, earlier.start_ms + 1);
    contended =
        (contended || spoken[i].channel != spoken[i - 1].channel) && earlier.end_ms > cue.start_ms;
    if (contended) {
      const int64_t turn_ms = std::max(kLeastMs, (earlier.end_ms - earlier.start_ms) / 2);
      start_ms =
          std::max(start_ms, std::min(earlier.start_ms + turn_ms, cue.start_ms + kMostDelayMs));
    }
    cue.end_ms += start_ms - cue.start_ms;
    cue.start_ms = start_ms;
  }
}

}  // namespace

void check_cue_options(const CueOptions& options) {
  const auto check = [](double value, int least, int most, const char* what) {
    if (value >= least && value <= most) return;
    fail(ErrorCode::kInvalidArgument, what, " cannot be ", value, ". Give a number from ", least,
         " to ", most, ".");
  };
  check(options.most_seconds, 1, 60, "the most seconds of a cue");
  check(options.most_lines, 1, 10, "the most lines of a cue");
  check(options.line_length, 1, 500, "the length of a cue's line");
  check(options.cjk_line_length, 1, 500, "the length of a cue's CJK line");
}

std::vector<Cue> make_cues(const Transcript& transcript, const CueOptions& options) {
  check_cue_options(options);
  std::vector<Spoken> spoken;
  for (const Segment& segment : transcript.segments) {
    for (Cue& cue : Typesetter(segment, options).cues())
      spoken.push_back({std::move(cue), segment.channel});
  }
  // One channel's cues keep the order of its text, whatever their times say.
  std::map<int, int64_t> reached_ms;
  for (auto& [cue, channel] : spoken) {
    cue.start_ms = reached_ms[channel] = std::max(cue.start_ms, reached_ms[channel]);
  }
  std::ranges::stable_sort(spoken, {}, [](const Spoken& one) { return one.cue.start_ms; });
  take_turns(spoken);

  std::vector<Cue> cues;
  for (size_t i = 0; i < spoken.size(); ++i) {
    Cue& cue = spoken[i].cue;
    const int64_t wanted_ms = std::max(cue.end_ms + kLingerMs, cue.start_ms + kLeastMs);
    int64_t limit_ms = i + 1 < spoken.size() ? spoken[i + 1].cue.start_ms
                                             : to_milliseconds(transcript.duration_seconds);
    if (limit_ms <= cue.start_ms) limit_ms = wanted_ms;  // the last, pushed past the sound's end
    cue.end_ms =
        std::min({wanted_ms, limit_ms, cue.start_ms + to_milliseconds(options.most_seconds)});
    cues.push_back(std::move(cue));
  }
  return cues;
}

std::string channel_label(int channel) { return channel == 0 ? "" : concat("[", channel, "] "); }

int64_t to_milliseconds(double seconds) { return std::llround(std::max(seconds, 0.0) * 1000); }

}  // namespace harken
