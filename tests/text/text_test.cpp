#include "support/testing.h"
#include "text/ctc.h"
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

TEST(Ctc, AllowsEachLanguageItsOwnScriptsAndLatin) {
  const std::vector<std::string_view> pieces = {"<unk>", "▁to", "。", "<|ja|>",
                                                "好",    "の",  "ー", "▁날씨"};
  const CtcVocabulary vocabulary(pieces);
  using testing::ElementsAre;
  EXPECT_THAT(allowed_in(vocabulary.pieces(), "en"), ElementsAre(1, 1, 1, 1, 0, 0, 0, 0));
  EXPECT_THAT(allowed_in(vocabulary.pieces(), "zh"), ElementsAre(1, 1, 1, 1, 1, 0, 0, 0));
  EXPECT_THAT(allowed_in(vocabulary.pieces(), "yue"), ElementsAre(1, 1, 1, 1, 1, 0, 0, 0));
  EXPECT_THAT(allowed_in(vocabulary.pieces(), "ja"), ElementsAre(1, 1, 1, 1, 1, 1, 1, 0));
  EXPECT_THAT(allowed_in(vocabulary.pieces(), "ko"), ElementsAre(1, 1, 1, 1, 0, 0, 0, 1));
}

}  // namespace
}  // namespace harken
