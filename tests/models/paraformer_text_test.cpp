// From Paraformer's weights to its tokens and their times, and from its tokens to text.
#include <numeric>

#include "backends/reference/reference_backend.h"
#include "models/paraformer/cif.h"
#include "models/paraformer/text.h"
#include "support/testing.h"
#include "text/hotwords.h"

namespace harken {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

std::string text_of(const std::vector<std::string_view>& pieces) {
  const std::vector<std::string> spellings = spell_paraformer_pieces(pieces);
  return std::accumulate(spellings.begin(), spellings.end(), std::string());
}

TEST(ParaformerText, SpacesFallOnlyAfterLatinWords) {
  EXPECT_EQ(text_of({"the", "li@@", "ght", "is", "on", "他", "在", "ok", "</s>"}),
            "the light is on他在ok");
  EXPECT_EQ(text_of({"<s>", "it", "<unk>", "<blank>", "don@@", "'t", "𫖯"}), "it don't𫖯");
  EXPECT_EQ(text_of({"go", "go", "好", "好"}), "go go好好");
  EXPECT_EQ(text_of({"</s>"}), "");
}

TEST(ParaformerText, SingleLettersInARowBecomeCapitals) {
  EXPECT_EQ(text_of({"an", "a", "i", "model"}), "an AI model");
  EXPECT_EQ(text_of({"用", "g", "p", "u", "算", "a", "cat"}), "用GPU算a cat");
  EXPECT_EQ(text_of({"i", "se@@", "e", "a", "b@@", "y"}), "i see a by");
}

TEST(ParaformerText, NoMarkIsPrintedAndNoPieceIsLost) {
  EXPECT_EQ(text_of({"mp", "3", "有", "1@@", "2", "个"}), "mp3有12个");
  EXPECT_EQ(text_of({"the", "win@@"}), "the win");
  EXPECT_EQ(text_of({"win@@", "窗", "dow", "@"}), "win窗dow@");
}

TEST(ParaformerText, HotwordsMatchWholeWordsAcrossPieces) {
  const std::vector<std::string> pieces = {"<blank>", "<s>", "</s>",  "ni@@",
                                           "kni@@",   "ght", "ght@@", "s"};
  const auto ops = open_reference();
  const Linear unused;
  TokenHead head(*ops, unused, pieces, {});
  // "kni@@" is a close second wherever "ni@@" is best.
  const auto heard = [&](const std::vector<int>& ids, const char* hotwords) {
    std::vector<TopTokens> rows(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      std::ranges::fill(rows[i].logits, -30.0F);
      rows[i].ids[0] = ids[i], rows[i].logits[0] = 0;
      if (ids[i] == 3) rows[i].ids[1] = 4, rows[i].logits[1] = -2;
    }
    Task task = {.request = {.hotwords = std::make_shared<Hotwords>(hotwords, "list")}};
    read_paraformer_rows(task, rows, {}, pieces, head);
    return task.hearing.passages.at(0).text;
  };
  EXPECT_EQ(heard({3, 5, 5, 3, 5, 2}, "Knight"), "knight ght knight");
  EXPECT_EQ(heard({3, 6, 7, 2}, "knight"), "nights");
  EXPECT_EQ(heard({3, 5, 2}, "knights"), "night");
}

TEST(Cif, TheRowThatCrossesAUnitIsShared) {
  TokenMixes tokens;
  EXPECT_EQ(tokens.add(std::vector{0.25F, 0.5F, 0.5F, 0.75F, 0.75F, 0.45F}, 10), 3);
  EXPECT_EQ(tokens.add(std::vector{0.5F, 0.45F}, 15), 0);
  EXPECT_THAT(tokens.mixes,
              ElementsAre(FieldsAre(10, 3, 0), FieldsAre(12, 2, 3), FieldsAre(14, 1, 5)));
  EXPECT_THAT(tokens.weights, ElementsAre(0.25F, 0.5F, 0.25F, 0.25F, 0.75F, 0.75F));
}

TEST(Cif, ATokenLastsUntilTheNextOrAPauseOrTwelveRows) {
  std::vector<float> alphas(50, 0.03F);
  std::fill(&alphas[11], &alphas[18], 0.0F);
  alphas[1] = 0.9F, alphas[6] = 0.8F, alphas[20] = 0.9F, alphas[40] = 0.4F;
  EXPECT_THAT(locate_tokens(alphas, 4), ElementsAre(FieldsAre(-0.5, 4.5), FieldsAre(4.5, 10.5),
                                                    FieldsAre(18.5, 30.5), FieldsAre(38.5, 48.5)));
}

TEST(Cif, AnyWeightsMakeWholeTokensInOrder) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<float> alphas(1 + random() % 60);
    for (float& alpha : alphas)
      alpha = std::clamp(static_cast<float>(random() % 2000) / 1000 - 0.7F, 0.0F, 1.0F);
    const int rows = static_cast<int>(alphas.size());
    alphas.push_back(0.45F);
    TokenMixes tokens;
    const int count = tokens.add(alphas, 0);
    ASSERT_LE(tokens.weights.size(), rows + count);
    for (const RowMix& mix : tokens.mixes) {
      ASSERT_LE(mix.first_row + mix.count, rows);
      const auto weights = std::span(tokens.weights).subspan(mix.first_weight, mix.count);
      const float sum = std::accumulate(weights.begin(), weights.end(), 0.0F);
      ASSERT_NEAR(sum, 1, &mix == &tokens.mixes.back() ? 0.4501 : 1e-4);
    }
    double end = -2;
    for (const RowRange& range : locate_tokens(alphas, count)) {
      ASSERT_LE(end, range.start);
      ASSERT_LE(range.start, end = range.end);
    }
  }
}

}  // namespace
}  // namespace harken
