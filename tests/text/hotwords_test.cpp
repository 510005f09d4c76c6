#include "text/hotwords.h"

#include <cmath>
#include <set>

#include "support/testing.h"
#include "text/ctc_search.h"
#include "text/unicode.h"

namespace harken {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

constexpr HotwordBonus kBonus = {.letter = 1, .syllable = 2, .most = 12};

std::vector<Hotword> parsed(const std::string& list) { return Hotwords(list, "list").entries(); }

std::string refusal(const std::string& list) {
  return error_of(ErrorCode::kInvalidArgument, [&] { parsed(list); });
}

TEST(HotwordList, IsSeparatedAsPeopleTypeIt) {
  EXPECT_THAT(parsed("\uFEFFNew  York\r\n\r\n 攻势，达摩院\u3000、Zoe\u0308,,...\rend"),
              ElementsAre(FieldsAre("New York", 1), FieldsAre("攻势", 1), FieldsAre("达摩院", 1),
                          FieldsAre("Zoë", 1), FieldsAre("end", 1)));
  EXPECT_TRUE(Hotwords(" \n", "list").empty());
}

TEST(HotwordList, TakesWeights) {
  EXPECT_THAT(parsed("a:2,b : 0.5,攻势：3\nc\t4\t\nWindows 11,re:Invent,John 3:16:1"),
              ElementsAre(FieldsAre("a", 2), FieldsAre("b", 0.5), FieldsAre("攻势", 3),
                          FieldsAre("c", 4), FieldsAre("Windows 11", 1), FieldsAre("re:Invent", 1),
                          FieldsAre("John 3:16", 1)));
  EXPECT_THAT(refusal("a\r\nJohn 3:16"), HasSubstr("list, line 2: the weight of \"John 3\" is 16"));
  EXPECT_THAT(refusal("a:0"), HasSubstr("above 0"));
  EXPECT_THAT(refusal("a:-1"), HasSubstr("above 0"));
}

TEST(HotwordList, IsReadAsSpreadsheetsSaveIt) {
  for (const char* list :
       {"\uFEFF\"Okafor, Ada\",2,,\r\n,,\r\nWindows 11,0.5\r\n\"\"\"Ace\"\" Li\",,攻势\r\n",
        "\"Okafor, Ada\";2;;\r\n;;\r\nWindows 11;0,5\r\n\"\"\"Ace\"\" Li\";\"\";攻势\r\n",
        "\"Okafor, Ada\"\t2\t\t\r\n\t\t\r\nWindows 11\t\"0,5\"\r\n\"Ace\" Li\t\t攻势\r\n"}) {
    EXPECT_THAT(parsed(list), ElementsAre(FieldsAre("Okafor, Ada", 2), FieldsAre("Windows 11", 0.5),
                                          FieldsAre("\"Ace\" Li", 1), FieldsAre("攻势", 1)))
        << list;
  }
  EXPECT_THAT(parsed("\"two\nlines\",\""), ElementsAre(FieldsAre("two", 1), FieldsAre("lines", 1)));
  EXPECT_THAT(parsed("John 3:16\t2"), ElementsAre(FieldsAre("John 3:16", 2)));
  EXPECT_THAT(refusal("a\t2\nb\t50"), HasSubstr("line 2: the weight of \"b\" is 50"));
}

TEST(HotwordList, KeepsNumbersThatAreNoWeights) {
  EXPECT_THAT(parsed("Boeing,747,1,a:2,3"),
              ElementsAre(FieldsAre("Boeing", 1), FieldsAre("747", 1), FieldsAre("1", 1),
                          FieldsAre("a", 2), FieldsAre("3", 1)));
}

TEST(HotwordList, NamesAWrongEncoding) {
  EXPECT_THAT(refusal("\xFF\xFE\x3B\x65"), HasSubstr("is in UTF-16"));
  EXPECT_THAT(refusal(std::string("a\0b\0", 4)), HasSubstr("UTF-16"));
  EXPECT_THAT(refusal("\xB9\xA5\xCA\xC6"), HasSubstr("GBK"));
}

TEST(HotwordList, HasLimits) {
  std::string list;
  for (size_t i = 0; i < Hotwords::kMostEntries; ++i) list += "a,";
  EXPECT_EQ(parsed(list).size(), Hotwords::kMostEntries);
  EXPECT_THAT(refusal(list + "b"), HasSubstr("more than 10000 hotwords"));
  list.clear();
  for (int i = 0; i < 1501; ++i) list += std::string(100, 'a') + ",";
  EXPECT_THAT(refusal(list), HasSubstr("more than 150000 characters"));
  EXPECT_THAT(refusal(std::string(101, 'a')), HasSubstr("more than 100 characters"));
  EXPECT_THAT(refusal(std::string(Hotwords::kMostBytes + 1, '\n')), HasSubstr("larger than 1 MB"));
}

TEST(HotwordList, CountsCharactersOnceComposedButDoesNotComposeAHugeEntry) {
  std::string decomposed;
  for (int i = 0; i < 100; ++i) decomposed += "\u03B1\u0313\u0300\u0345";
  EXPECT_EQ(code_points(parsed(decomposed).at(0).text), std::u32string(100, U'\u1F82'));

  // Putting these marks in order would take some 10^10 steps.
  std::string marks = "a";
  for (int i = 0; i < 500000; ++i) marks += i < 250000 ? "\u0301" : "\u0316";
  EXPECT_THAT(refusal(marks), HasSubstr("more than 100 characters"));
}

// The sum of a whole text's bonuses.
float earned(const HotwordTable& table, const std::vector<int>& ids) {
  HotwordStep sum = {};
  for (const int id : ids) {
    const HotwordStep step = hotword_step(table.steps(), sum.state, id);
    sum = {step.state, sum.bonus + step.bonus};
  }
  return sum.bonus + table.states[sum.state].if_apart;
}

// `tokens` has bars between them.
float earned(const std::string& list, const std::string& tokens) {
  std::vector<std::string> pieces;
  std::vector<int> ids;
  std::istringstream stream(tokens);
  for (std::string piece; std::getline(stream, piece, '|');) {
    ids.push_back(static_cast<int>(pieces.size()));
    pieces.push_back(piece);
  }
  return earned(Hotwords(list, "list").table(HotwordVocabulary(pieces, kBonus)), ids);
}

TEST(HotwordTable, MatchesTextUnderAnyCaseAndSegmentation) {
  for (const char* tokens :
       {" knight", " K|N|ight|.", " a| |kni|ght| b", "好|knight|好", "\"KNIGHT's"}) {
    EXPECT_EQ(earned("Knight", tokens), 6) << tokens;
  }
  EXPECT_EQ(earned("Москва:2", " в| моск|ВА"), 12);
  EXPECT_EQ(earned("new york", " New| New| |York"), 7);
  EXPECT_EQ(earned("攻势", "攻|攻势很"), 4);
  EXPECT_EQ(earned("攻势", "\xE6\x94|\xBB|\xE5|\x8A\xBF|。"), 4);
  EXPECT_EQ(earned("攻勢", "攻|势"), 4);
  EXPECT_EQ(earned("서울", " 서울에"), 4);
  EXPECT_EQ(earned("c++", " C|++| and| C"), 3);
  EXPECT_EQ(earned("antidisestablishment", " antidis|establishment"), kBonus.most);
}

TEST(HotwordTable, TakesBackWhatAFailedMatchEarned) {
  for (const char* tokens : {" night|s", " k|night", " nigh", " nigh| t", " nigh||t",
                             " new| yorker", " new|,| york", "攻|，|势"}) {
    EXPECT_EQ(earned("night,new york,攻势", tokens), 0) << tokens;
  }
}

TEST(HotwordTable, PaysForExactlyTheWholeWordsOfRandomTexts) {
  std::mt19937 random(3);
  const auto letters = [&](size_t most) {
    std::string text;
    for (size_t n = 1 + random() % most; n > 0; --n) text += "ab "[random() % 3];
    return text;
  };
  for (int round = 0; round < 300; ++round) {
    std::vector<std::string> pieces(20);
    for (std::string& piece : pieces) piece = letters(4);
    const Hotwords hotwords(concat(letters(5), ",", letters(5), ",", letters(3)), "list");
    const HotwordTable& table = hotwords.table(HotwordVocabulary(pieces, kBonus));
    std::set<std::string> distinct;
    for (const Hotword& hotword : hotwords.entries()) distinct.insert(" " + hotword.text + " ");
    for (int trial = 0; trial < 20; ++trial) {
      std::vector<int> ids(12);
      std::string text;
      for (int& id : ids) {
        id = static_cast<int>(random() % pieces.size());
        text += pieces[id];
      }
      text = " " + clean_text(text) + " ";
      size_t expected = 0;
      for (const std::string& word : distinct) {
        for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
          expected += word.size() - std::ranges::count(word, ' ');
        }
      }
      ASSERT_EQ(earned(table, ids), expected) << text << testing::PrintToString(distinct);
    }
  }
}

TEST(HotwordTable, IsCompiledOnceForEachVocabulary) {
  const Hotwords hotwords("a", "list");
  const std::vector<std::string> pieces = {"a"};
  const HotwordVocabulary one(pieces, kBonus), other(pieces, kBonus);
  EXPECT_EQ(&hotwords.table(one), &hotwords.table(one));
  EXPECT_NE(&hotwords.table(one), &hotwords.table(other));
}

class CtcSearch : public testing::Test {
 protected:
  enum : int { kBlank, kThe, kNight, kK, kN, kIght, kS, kFiller };
  using Odds = std::vector<std::pair<int, float>>;  // the best first

  std::vector<int> search(const std::string& list, const std::vector<Odds>& odds) const {
    std::vector<TopTokens> rows;
    for (const Odds& row : odds) {
      TopTokens& top = rows.emplace_back(TopTokens{.blank_logit = -30});
      for (size_t i = 0; i < TopTokens::kCapacity; ++i) {
        top.ids[i] = i < row.size() ? row[i].first : kFiller;
        top.logits[i] = i < row.size() ? std::log(row[i].second) : -50;
        if (top.ids[i] == kBlank) top.blank_logit = top.logits[i];
      }
    }
    return search_ctc(rows, Hotwords(list, "list").table(vocabulary));
  }

  const std::vector<std::string> pieces = {"", " the", " night", " k", "n", "ight", "s", " um"};
  const HotwordVocabulary vocabulary{pieces, kBonus};
};

TEST_F(CtcSearch, TakesAHotwordThatIsNearlyAsLikely) {
  std::vector<Odds> odds = {{{kThe, 1}},
                            {{kNight, 0.8F}, {kK, 0.2F}},
                            {{kBlank, 0.8F}, {kN, 0.2F}},
                            {{kBlank, 0.8F}, {kIght, 0.2F}},
                            {{kBlank, 1}}};
  EXPECT_THAT(search("knight", odds), ElementsAre(kThe, kK, kN, kIght, kBlank));
  for (const char* list : {"", "knight:0.5", "knighthood:10"}) {
    EXPECT_THAT(search(list, odds), ElementsAre(kThe, kNight, kBlank, kBlank, kBlank)) << list;
  }
  odds.push_back({{kS, 1}});
  EXPECT_THAT(search("knight", odds), ElementsAre(kThe, kNight, kBlank, kBlank, kBlank, kS));
}

TEST_F(CtcSearch, KeepsTheGreedyPathWhereNoHotwordCanBeFinished) {
  std::mt19937 random(4);
  std::string list;
  for (std::string word = "k"; word.size() < 30; word += 'n')
    list += concat(word, "z:10,the ", word, "z,");
  std::vector<Odds> odds(300);
  std::vector<int> greedy;
  for (Odds& row : odds) {
    std::vector<int> ids = {kBlank, kThe, kNight, kK, kN, kIght, kS, kFiller};
    std::ranges::shuffle(ids, random);
    for (const int id : ids) row.emplace_back(id, 1.0F / static_cast<float>(2 + row.size()));
    greedy.push_back(ids[0]);
  }
  EXPECT_EQ(search(list, odds), greedy);
}

}  // namespace
}  // namespace harken
