#include "support/testing.h"
#include "text/spoken.h"
#include "text/unicode.h"

namespace harken {
namespace {

using testing::ElementsAre;

std::vector<std::string> split(const std::string& tokens) { return texts_of(spoken_words(tokens)); }

TEST(Words, KeepTheirPunctuation) {
  EXPECT_THAT(split(" I| don|'|t| know|,| \"|Bob|\"|."),
              ElementsAre("I", "don't", "know,", "\"Bob\"."));
  EXPECT_THAT(split(" Quoi| ?| «| Oui| »| ¿|Sí|?"), ElementsAre("Quoi ?", "« Oui »", "¿Sí?"));
  EXPECT_THAT(split(" -| well|-|known|—|yes| ♪"), ElementsAre("- well-known—", "yes ♪"));
  EXPECT_THAT(split("说|：|“|好|。|”|他|\"|是|\"|吗"),
              ElementsAre("说：", "“好。”", "他", "\"是\"", "吗"));
  EXPECT_THAT(split(" ..."), ElementsAre("..."));
  EXPECT_THAT(split(" | "), ElementsAre());
}

TEST(Words, AreCharactersInChineseAndJapaneseOnly) {
  EXPECT_THAT(split("今天|用|i|Phone|です"), ElementsAre("今", "天", "用", "iPhone", "で", "す"));
  EXPECT_THAT(split(" 오늘| 날씨|가"), ElementsAre("오늘", "날씨가"));
  EXPECT_THAT(split(" При|вет| мир"), ElementsAre("Привет", "мир"));
  EXPECT_THAT(split("สว|ัส|ดี"), ElementsAre("สวัส", "ดี"));
}

TEST(Words, KeepNumbersWhole) {
  EXPECT_THAT(split(" |$|1|,|0|0|0|.|5| at| 9|:|30"), ElementsAre("$1,000.5", "at", "9:30"));
  EXPECT_THAT(split("涨|3|.|5|%|到|$|2|0"), ElementsAre("涨", "3.5%", "到", "$20"));
}

TEST(Words, TakeTimesAndProbabilitiesFromWhatWasSpoken) {
  const std::vector<TimedToken> tokens = {
      {" ", 0, 1600, 0.1F},      {"kit", 1600, 3200, 0.5F},     {"chen", 4800, 8000, 1},
      {".", 16000, 17600, 0.1F}, {"今天", 32000, 48000, 0.25F}, {"\xE8\xAA", 48000, 56000, 1},
      {"\x9E", 56000, 64000, 0}};
  using testing::FieldsAre;
  EXPECT_THAT(group_words(tokens), ElementsAre(FieldsAre("kitchen.", false, 0.1, 0.5, 0.75F),
                                               FieldsAre("今", false, 2, 2.5, 0.25F),
                                               FieldsAre("天", false, 2.5, 3, 0.25F),
                                               FieldsAre("語", false, 3, 4, 0.5F)));
}

TEST(Words, GiveBackAnyTextHoweverItIsCut) {
  const std::vector<std::string> parts = {" ",  " ",  "a",    "Zé",    "7",     ".",
                                          "(",  "\"", "。",   "語",    "한",    "ก",
                                          "\n", "😀",  "\xFF", "\xE8z", "\u00A0"};
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string bytes;
    for (size_t n = random() % 12; n > 0; --n) bytes += parts[random() % parts.size()];
    std::vector<TimedToken> tokens;
    for (size_t at = 0; at < bytes.size(); at += tokens.back().bytes.size()) {
      const auto start = static_cast<int64_t>(100 * tokens.size());
      tokens.push_back({bytes.substr(at, 1 + random() % 5), start, start + 90, 1});
    }
    const std::vector<Word> words = group_words(tokens);
    ASSERT_EQ(join_words(words), clean_text(bytes));
    double reached = 0;
    for (const Word& word : words) {
      ASSERT_EQ(word.text, clean_text(word.text));
      ASSERT_LE(reached, word.start_seconds) << bytes;
      ASSERT_LT(word.start_seconds, word.end_seconds) << bytes;
      reached = word.end_seconds;
    }
  }
}

}  // namespace
}  // namespace harken
