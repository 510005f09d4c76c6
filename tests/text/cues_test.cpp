#include "text/cues.h"

#include <map>

#include "support/testing.h"
#include "text/spoken.h"
#include "text/unicode.h"

namespace harken {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

std::vector<Cue> cues_of(std::vector<Segment> segments, const CueOptions& options = {}) {
  return make_cues({.duration_seconds = 1000, .segments = std::move(segments)}, options);
}

// A slash for each line break.
std::vector<std::string> shown(const std::vector<Cue>& cues) {
  std::vector<std::string> texts;
  for (const Cue& cue : cues) {
    std::string& text = texts.emplace_back();
    for (const std::string& line : cue.lines) text += (text.empty() ? "" : "/") + line;
  }
  return texts;
}

// With no word times.
Segment plain(const std::string& text, double seconds) {
  return {.end_seconds = seconds, .text = text};
}

TEST(Cues, BreakAtPunctuation) {
  EXPECT_THAT(
      shown(cues_of({plain("The quick brown fox jumps over the lazy dog. I don't understand why, "
                           "but Mr. Smith says that it's a wonderful story.",
                           7)})),
      ElementsAre("The quick brown fox/jumps over the lazy dog.",
                  "I don't understand why, but Mr. Smith/says that it's a wonderful story."));
  EXPECT_THAT(shown(cues_of({plain("欢迎大家使用语音识别系统。昨天下午，我和朋友一起去图书馆学习中"
                                   "文。因为外面下雨，所以我们很快就回家了。",
                                   13)})),
              ElementsAre("欢迎大家使用语音识别系统。", "昨天下午，/我和朋友一起去图书馆学习中文。",
                          "因为外面下雨，所以我们很快就回家了。"));
}

TEST(Cues, BreakAtPausesAndLingerIntoThem) {
  EXPECT_THAT(cues_of({spoken("good| morning| to| you|||||| and| welcome| back| home")}),
              ElementsAre(FieldsAre(0, 1500, ElementsAre("good morning to you")),
                          FieldsAre(2250, 3750, ElementsAre("and welcome back home"))));
  EXPECT_THAT(shown(cues_of({spoken("we| went| out||| and| it| had| begun| to| rain")},
                            {.most_lines = 1, .line_length = 30})),
              ElementsAre("we went out", "and it had begun to rain"));
}

TEST(Cues, StayLongEnoughToReadWhereThereIsRoom) {
  using testing::_;
  EXPECT_THAT(cues_of({spoken("Yes.", 1, 0.06), spoken("No.", 5, 0.06), spoken("Oh.", 5.5, 0.06),
                       spoken("End.", 999.7, 0.06)}),
              ElementsAre(FieldsAre(1000, 1800, _), FieldsAre(5000, 5500, _),
                          FieldsAre(5500, 6300, _), FieldsAre(999700, 1000000, _)));
  EXPECT_THAT(shown(cues_of({spoken("Yes.| No.| Well| then.")})),
              ElementsAre("Yes. No. Well then."));
}

TEST(Cues, NeverBreakInsideANumberOrAWord) {
  const CueOptions narrow = {.most_lines = 1, .line_length = 14, .cjk_line_length = 6};
  EXPECT_THAT(shown(cues_of({plain("今年是二零二七年底", 6)}, narrow)),
              testing::Contains(testing::HasSubstr("二零二七")));
  EXPECT_THAT(shown(cues_of({plain("a counterrevolutionary 1,000,000.25", 6)}, narrow)),
              ElementsAre("a", "counterrevolutionary", "1,000,000.25"));
}

TEST(Cues, NeverBeginALineWithASmallKana) {
  EXPECT_THAT(shown(cues_of({plain("あちょっと", 6)}, {.most_lines = 1, .cjk_line_length = 3})),
              ElementsAre("あ", "ちょっ", "と"));
}

TEST(Cues, OfTwoChannelsTakeTurns) {
  EXPECT_THAT(cues_of({spoken("I| was| saying| that", 0, 1, 1), spoken("Yes.", 0.5, 0.25, 2),
                       spoken("Fine.", 9, 0.25, 2)}),
              ElementsAre(FieldsAre(0, 2000, ElementsAre("[1] I was saying that")),
                          FieldsAre(2000, 2800, ElementsAre("[2] Yes.")),
                          FieldsAre(9000, 9800, ElementsAre("[2] Fine."))));
}

TEST(Cues, RefuseOptionsThatMakeNoSense) {
  for (const CueOptions& options : {CueOptions{.most_seconds = NAN},
                                    {.most_lines = 0},
                                    {.line_length = -1},
                                    {.cjk_line_length = 1 << 30}}) {
    EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { cues_of({}, options); }),
                testing::HasSubstr("Give a number from 1 to"));
  }
}

Transcript random_transcript(std::mt19937& random, bool split) {
  const std::vector<std::string> tokens = {
      " the", " wonderful", " a",   " 1,250.5", " Bob,",    " end.",   " (so)", "今天", "好",
      "。",   "，",         "三十", "“是”",     "ちょっと", " 날씨가", "",      "",     "||||||"};
  Transcript transcript;
  for (const int channel : split ? std::vector{1, 2} : std::vector{0}) {
    double now = 0;
    for (size_t n = 1 + random() % 5; n > 0; --n) {
      std::string text = " so";
      for (size_t k = random() % 60; k > 0; --k) text += "|" + tokens[random() % tokens.size()];
      Segment segment = spoken(text, now + 0.4 * static_cast<double>(random() % 4),
                               0.06 * static_cast<double>(1 + random() % 10), channel);
      if (random() % 4 == 0) segment.words.clear();
      now = segment.end_seconds;
      transcript.segments.push_back(segment);
    }
    transcript.duration_seconds = std::max(transcript.duration_seconds, now + 1);
  }
  std::ranges::stable_sort(transcript.segments, {}, &Segment::start_seconds);
  return transcript;
}

void expect_good_line(const std::string& line, const CueOptions& options) {
  double fullness = 0;
  for (const char32_t c : code_points(line)) {
    fullness += 1.0 / (c >= 0x3000 ? options.cjk_line_length : options.line_length);
  }
  EXPECT_LE(fullness, 1 + 1e-9) << line;
  const std::u32string_view never_first = U" .,)。，”";
  EXPECT_EQ(never_first.find(code_points(line).at(0)), std::u32string_view::npos) << line;
}

TEST(Cues, KeepEveryRuleOnRandomTranscripts) {
  std::mt19937 random(2);
  for (int round = 0; round < 400 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    const Transcript transcript = random_transcript(random, round % 3 == 0);
    const CueOptions options =
        round % 2 == 0 ? CueOptions() : CueOptions{4, static_cast<int>(1 + random() % 3), 30, 12};
    const std::vector<Cue> cues = make_cues(transcript, options);

    std::map<int, std::vector<std::string>> said, read;
    for (const Segment& segment : transcript.segments) {
      for (const Word& word : spoken_words(segment.text))
        said[segment.channel].push_back(word.text);
    }
    for (size_t i = 0; i < cues.size(); ++i) {
      const Cue& cue = cues[i];
      const int64_t next_ms = i + 1 < cues.size() ? cues[i + 1].start_ms : cue.end_ms;
      EXPECT_LT(cue.start_ms, cue.end_ms);
      EXPECT_LE(cue.end_ms, next_ms);
      EXPECT_LE(cue.end_ms - cue.start_ms, 1000 * options.most_seconds);
      EXPECT_GE(cue.end_ms, std::min(cue.start_ms + 800, next_ms));
      EXPECT_LE(cue.lines.size(), options.most_lines);
      const int channel = cue.lines.at(0)[0] == '[' ? cue.lines[0][1] - '0' : 0;
      size_t label = channel_label(channel).size();
      for (const std::string& line : cue.lines) {
        expect_good_line(line, options);
        for (const Word& word : spoken_words(line.substr(std::exchange(label, 0))))
          read[channel].push_back(word.text);
      }
    }
    EXPECT_EQ(read, said);
  }
}

TEST(Cues, StayInOrderWhenTheTimesAreNot) {
  const std::vector<Cue> cues =
      cues_of({spoken("One.", 5, 0), spoken("Two.", 5, 0), spoken("Three.", 2, 20)});
  EXPECT_THAT(cues, ElementsAre(FieldsAre(5000, 5001, ElementsAre("One.")),
                                FieldsAre(5001, 5002, ElementsAre("Two.")),
                                FieldsAre(5002, 12002, ElementsAre("Three."))));
}

}  // namespace
}  // namespace harken
