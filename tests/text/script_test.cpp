#include "text/script.h"

#include "support/testing.h"
#include "text/spoken.h"

namespace harken {
namespace {

std::string converted(const std::string& text, Script script, const char* language = "zh") {
  Segment segment = spoken(text);
  segment.language = language;
  convert_script(segment, script);
  EXPECT_EQ(join_words(segment.words), segment.text);
  return segment.text;
}

TEST(Script, BecomesSimplified) {
  EXPECT_EQ(converted("我們看著 iPhone 裡面的頭髮，很乾淨。", Script::kSimplified),
            "我们看着 iPhone 里面的头发，很干净。");
  EXPECT_EQ(converted("这是什么，著名的乾隆時代", Script::kSimplified), "这是什么，著名的乾隆时代");
}

TEST(Script, LeavesSimplifiedTextAsItIs) {
  for (const char* text :
       {"他在乾县著书，瞭望远方", "我哋今日一齐饮茶", "嗰个", "哪吒捱饿", "Hello, 世界"}) {
    EXPECT_EQ(converted(text, Script::kSimplified), text);
  }
}

TEST(Script, BecomesTraditionalByPhrase) {
  EXPECT_EQ(converted("皇后在后面理发，因为发现面条在里面。", Script::kTraditional),
            "皇后在後面理髮，因為發現麵條在裡面。");
  EXPECT_EQ(converted("软件 OK 頭发", Script::kTraditional), "軟件 OK 頭髮");
  EXPECT_EQ(converted("我哋喺里面饮茶", Script::kTraditional, "yue"), "我哋喺裏面飲茶");
  EXPECT_EQ(converted("台灣的范先生", Script::kTraditional), "台灣的范先生");
}

TEST(Script, LeavesJapaneseAndKoreanAlone) {
  for (const Script script : {Script::kSimplified, Script::kTraditional}) {
    EXPECT_EQ(converted("東京大学", script, "ja"), "東京大学");
    EXPECT_EQ(converted("東京の大学", script), "東京の大学");
    EXPECT_EQ(converted("韓國 学生", script, "ko"), "韓國 学生");
  }
}

}  // namespace
}  // namespace harken
