// The token rules, and what is made of a window's tokens.
#include "backends/token_rules.h"
#include "models/whisper/verdict.h"
#include "support/fixtures.h"

namespace harken {
namespace {

constexpr int kEnd = 256;  // the text tokens are the single bytes
constexpr int kFirstTime = 264;

int at(double seconds) { return kFirstTime + static_cast<int>(std::lround(seconds * 50)); }

WhisperDescription byte_model() {
  WhisperDescription model = {.config = {.end_token = kEnd, .translate_token = kFirstTime - 6}};
  for (int byte = 0; byte < kEnd; ++byte) {
    model.vocabulary.bytes += static_cast<char>(byte);
    model.vocabulary.offsets.push_back(byte + 1);
  }
  return model;
}

Hypothesis after(const std::vector<int>& tokens) {
  Hypothesis hypothesis = {.limit = Hypothesis::kCapacity, .may_end = 1};
  for (const int id : tokens) {
    hypothesis.tokens[hypothesis.count++] = id;
    if (id >= kFirstTime) hypothesis.latest_time = id;
  }
  return hypothesis;
}

class Rules : public testing::Test {
 protected:
  // Of text, the end, and the times 0, 1, 1.02, 2 and 2.02: which are allowed.
  std::string allowed_after(const std::vector<int>& tokens) {
    const AllowedTokens allowed = allowed_tokens(after(tokens), rules);
    std::string marks;
    for (const int id : {int{'a'}, kEnd, at(0), at(1), at(1.02), at(2), at(2.02)}) {
      marks += is_allowed(id, allowed, rules) ? 'y' : '-';
    }
    return marks;
  }

  std::vector<uint8_t> bans = std::vector<uint8_t>(at(30) + 1);
  TokenRules rules = {bans.data(), at(30) + 1, kEnd, kFirstTime, 1};
};

TEST_F(Rules, KeepTimesPairedAndRising) {
  EXPECT_EQ(allowed_after({}), "--yy---");
  EXPECT_EQ(allowed_after({at(1)}), "yy-----");
  EXPECT_EQ(allowed_after({at(1), 'a'}), "yy--yyy");
  EXPECT_EQ(allowed_after({at(1), 'a', at(2)}), "-y---yy");
  EXPECT_EQ(allowed_after({at(1), 'a', at(2), at(2)}), "yy-----");
}

TEST_F(Rules, WithoutTimesBanSomeTokensOnlyAtFirst) {
  rules.with_times = 0;
  bans[kEnd] = TokenRules::kNotFirst;
  EXPECT_EQ(allowed_after({}), "y------");
  EXPECT_EQ(allowed_after({'a'}), "yy-----");
}

TEST_F(Rules, TakeATimeWhenAllTimesTogetherBeatEachOtherToken) {
  std::vector<float> logits(rules.vocabulary, -1);
  logits['a'] = 0;
  const auto taken = [&](float time_count) {
    Hypothesis hypothesis = after({at(0), 'a'});
    DecoderRow row = {};
    take_token(hypothesis, row, logits.data(), {0, 1, 0, 'a'}, {-1, time_count, -1, at(1)}, rules);
    return std::pair(row.token, std::exp(hypothesis.log_probability));
  };
  EXPECT_THAT(taken(2),
              testing::Pair('a', testing::FloatNear(1 / (1 + 2 * std::exp(-1.0F)), 1e-6)));
  EXPECT_THAT(taken(3), testing::Pair(at(1), testing::FloatNear(1.0F / 3, 1e-6)));
}

TEST(Sampling, FollowsTheSoftmax) {
  constexpr int kDraws = 20000;
  Hypothesis hypothesis = {.temperature = 0.5F};
  int wins = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    hypothesis.seed = draw / 200;
    hypothesis.count = draw % 200;
    wins += token_rank(0.5F, 10, hypothesis) > token_rank(0, 11, hypothesis) ? 1 : 0;
  }
  // Four standard deviations.
  EXPECT_NEAR(wins, kDraws / (1 + std::exp(-1)), 250);
}

// "0-1 a; 1-2 b; consumed 3", in seconds.
std::string read(const std::vector<int>& tokens, const Samples& sound) {
  const Reading reading = read_window(tokens, sound, byte_model());
  std::string text;
  for (const Passage& passage : reading.passages) {
    text += concat(passage.start / 16000.0, "-", passage.end / 16000.0, " ", passage.text, "; ");
  }
  return concat(text, "consumed ", reading.consumed / 16000.0);
}

TEST(Reading, CutsSegmentsAtTimes) {
  const Samples sound = babble(3, 1);
  EXPECT_EQ(read({at(0), ' ', 'a', at(1), at(1.5), 'b', at(2.5)}, sound),
            "0-1 a; 1.5-2.5 b; consumed 3");
  EXPECT_EQ(read({at(0.5), 'a'}, sound), "0.5-3 a; consumed 3");
  EXPECT_EQ(read({'a', 'b'}, sound), "0-3 ab; consumed 3");
  EXPECT_EQ(read({at(0), '.', at(3)}, sound), "consumed 3");
}

TEST(Reading, ClampsTimesAndDropsWhatStartsAfterTheSound) {
  EXPECT_EQ(read({at(0), 'a', at(5), at(5), 'b', at(9)}, babble(3, 1)), "0-3 a; consumed 3");
}

TEST(Reading, ResumesAtAnUnfinishedSegment) {
  EXPECT_EQ(read({at(0), 'a', at(2), at(2), 'b'}, babble(3, 1)), "0-2 a; consumed 2");
}

TEST(Reading, ResumesAfterAnEarlyEndOnlyIfSoundRemains) {
  EXPECT_EQ(read({at(0), 'a', at(2)}, babble(6, 1)), "0-2 a; consumed 2");
  EXPECT_EQ(read({at(0), 'a', at(2)}, joined({babble(2, 1), silence(4)})), "0-2 a; consumed 6");
}

TEST(Reading, KeepsACharacterWholeAcrossSegments) {
  EXPECT_EQ(read({at(0), 'a', 0xE8, at(1), at(1), 0xAA, 0x9E, at(3)}, babble(3, 1)),
            "0-1 a; 1-3 語; consumed 3");
}

TEST(Attempts, ALoopIsNotAcceptableHoweverWellItScores) {
  std::vector<int> loop(200);
  for (size_t i = 0; i < loop.size(); ++i) loop[i] = static_cast<uint8_t>("so on "[i % 6]);
  const Attempt looping = assess(after(loop), byte_model());
  const Attempt poor = {.score = -1.5};
  EXPECT_FALSE(looping.acceptable());
  EXPECT_FALSE(poor.acceptable());
  EXPECT_TRUE(poor.better_than(looping));
  loop.resize(12);
  EXPECT_TRUE(assess(after(loop), byte_model()).acceptable());
}

// Each case has the signs that a real model gave.
TEST(Verdicts, TellSpeechFromOtherSound) {
  const auto verdict = [](Evidence evidence, int tokens, float score) {
    return judge(evidence, {.text_tokens = tokens, .score = score});
  };
  EXPECT_EQ(verdict({0.94, 0.34, 5}, 1, -0.8), Verdict::kNoSpeech) << "silence";
  EXPECT_EQ(verdict({0.07, 0.65, 25.6}, 1, -1.33), Verdict::kNoSpeech) << "jazz";
  EXPECT_EQ(verdict({0.50, 0.84, 4}, 5, -0.75), Verdict::kNoSpeech) << "a street";
  EXPECT_EQ(verdict({0.83, 0.47, 0.2}, 1, -0.87), Verdict::kNoSpeech) << "a burst of noise";
  EXPECT_EQ(verdict({0, 0.86, 13.2}, 3, -0.88), Verdict::kNoSpeech) << "strings, to turbo";
  EXPECT_EQ(verdict({0, 0.58, 0.2}, 1, -1), Verdict::kUnlikely) << "a burst of noise, to turbo";
  EXPECT_EQ(verdict({0.64, 0.86, 0.6}, 1, -0.55), Verdict::kSpeech) << "one word";
  EXPECT_EQ(verdict({0.39, 0.52, 0.4}, 2, -0.89), Verdict::kSpeech) << "one shouted word";
  EXPECT_EQ(verdict({0.11, 0.85, 10.6}, 25, -0.29), Verdict::kSpeech) << "speech over jazz";
  EXPECT_EQ(verdict({0.001, 0.99, 25.9}, 11, -0.43), Verdict::kSpeech) << "a sentence amid jazz";
}

}  // namespace
}  // namespace harken
