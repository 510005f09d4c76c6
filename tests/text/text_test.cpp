#include "support/testing.h"
#include "text/ctc.h"
#include "text/formats.h"
#include "text/unicode.h"

namespace harken {
namespace {

std::string sentences(std::string first, std::string_view second) {
  append_sentence(first, second);
  return first;
}

TEST(Sentences, AreSpacedExceptInChineseAndJapanese) {
  EXPECT_EQ(sentences("Good morning.", "Hello."), "Good morning. Hello.");
  EXPECT_EQ(sentences("good", "morning"), "good morning");
  EXPECT_EQ(sentences("你好。", "再见。"), "你好。再见。");
  EXPECT_EQ(sentences("はい", "Yes"), "はいYes");
  EXPECT_EQ(sentences("안녕", "하세요"), "안녕 하세요");
  EXPECT_EQ(sentences("", "Да"), "Да");
}

TEST(CleanText, IsValidTrimmedAndOnOneLine) {
  EXPECT_EQ(clean_text(" a\nb\x1b[0m "), "a b [0m");
  EXPECT_EQ(clean_text(std::string("a\0b", 3)), "a b");
  EXPECT_EQ(clean_text("a\xFF語\xE8\xAA"), "a\uFFFD語\uFFFD");
  EXPECT_EQ(clean_text("  "), "");
}

TEST(UnfinishedCharacter, CountsTheBytesToHoldBack) {
  EXPECT_EQ(unfinished_character("a語"), 0);
  EXPECT_EQ(unfinished_character("a\xE8"), 1);
  EXPECT_EQ(unfinished_character("a\xE8\xAA"), 2);
  EXPECT_EQ(unfinished_character("\xF0\x9F\x98"), 3);
  EXPECT_EQ(unfinished_character(""), 0);
}

TEST(HasWords, IsFalseForPunctuationAndNotes) {
  for (const char* text : {"", "...", "。", "♪ ♪", "！？", "🎵"})
    EXPECT_FALSE(has_words(text)) << text;
  for (const char* text : {"I", "7", "好", "é", "네", "نعم"}) EXPECT_TRUE(has_words(text)) << text;
}

TEST(Ctc, MergesRepeatsAndDropsBlanksAndTags) {
  const std::vector<std::string_view> pieces = {"<unk>", "<s>", "</s>", "▁to",
                                                "o",     "▁",   "好",   "<|HAPPY|>"};
  const CtcVocabulary vocabulary(pieces);
  const CtcText text = vocabulary.read(std::vector{7, 1, 3, 3, 4, 0, 4, 5, 3, 5, 6, 6, 2});
  EXPECT_EQ(text.text, "tooo to 好");
  EXPECT_THAT(text.token_rows, testing::ElementsAre(2, 4, 6, 7, 8, 9, 10));
  EXPECT_EQ(vocabulary.tag(7), "happy");
  EXPECT_EQ(vocabulary.tag(3), "");
}

TEST(Formats, WriteOneLine) {
  const Transcript transcript = {.text = "Say \"好\"",
                                 .model = "m",
                                 .device = "d",
                                 .language = "en",
                                 .duration_seconds = 1.50001,
                                 .segments = {{0.1, 1.4, "Say \"好\"", "en", "neutral", ""}}};
  EXPECT_EQ(format_transcript(transcript, "txt"), "Say \"好\"\n");
  EXPECT_EQ(
      format_transcript(transcript, "json"),
      R"({"text":"Say \"好\"","model":"m","device":"d","language":"en","duration":1.5,"segments":)"
      R"([{"start":0.1,"end":1.4,"text":"Say \"好\"","language":"en","emotion":"neutral","event":null,"words":[]}]})"
      "\n");
  EXPECT_EQ(format_transcript({}, "txt"), "");
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [] { format_transcript({}, "doc"); }),
              testing::HasSubstr("txt, json, srt"));
}

}  // namespace
}  // namespace harken
