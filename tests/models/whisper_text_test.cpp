// The token rules, and what is made of a window's tokens.
#include "backends/beam_rules.h"
#include "models/whisper/prompt.h"
#include "models/whisper/reading.h"
#include "models/whisper/verdict.h"
#include "support/fixtures.h"

namespace harken {
namespace {

constexpr int kEnd = 256;  // the text tokens are the single bytes
constexpr int kFirstTime = 264;

int at(double seconds) { return kFirstTime + static_cast<int>(std::lround(seconds * 50)); }

WhisperDescription byte_model() {
  WhisperDescription model = {.config = {.decoder = {.positions = 448},
                                         .end_token = kEnd,
                                         .translate_token = kFirstTime - 6}};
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

std::vector<int> bytes_of(std::string_view text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  return {bytes, bytes + text.size()};
}

Attempt attempt_of(const std::vector<int>& tokens) {
  return make_attempt(after(tokens), byte_model().config);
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

// Runs a search over a made-up model, which gives the probabilities that follow each text.
class Beams : public Rules {
 protected:
  using Model = std::map<std::string, std::map<int, float>>;

  Hypothesis search_for(const Model& model, int beams) {
    rules.with_times = 0;
    for (Hypothesis& hypothesis : search.beams) hypothesis.status = Hypothesis::kVacant;
    search.beams[0] = after({});
    search.closed = search.leader_closed = 0;
    std::vector<DecoderRow> rows(beams, {.position = DecoderRow::kIdle});
    rows[0].position = 0;
    while (std::ranges::count(rows, DecoderRow::kIdle, &DecoderRow::position) < beams) {
      std::vector<Offers> offers(beams);
      for (int i = 0; i < beams; ++i) {
        const Hypothesis& hypothesis = search.beams[i];
        if (hypothesis.status != Hypothesis::kRunning) continue;
        const auto next = model.find(text_of(hypothesis));
        Shortlist list(search, hypothesis, beams, nullptr, {0, 1, 0, 0}, {});
        for (const auto& [id, share] :
             next != model.end() ? next->second : std::map<int, float>{{kEnd, 1}}) {
          list.show(id, std::log(share));
        }
        offers[i] = list.offers;
      }
      advance_beams(search, rows.data(), offers.data(), beams, rules);
    }
    return search.best;
  }

  static std::string text_of(const Hypothesis& hypothesis) {
    return {hypothesis.tokens, hypothesis.tokens + hypothesis.count};
  }

  Search search = {};
};

TEST_F(Beams, FindWhatTheBestFirstTokenHides) {
  const Model model = {{"", {{'a', 0.6F}, {'b', 0.4F}}},
                       {"a", {{'x', 0.4F}, {'y', 0.3F}, {'z', 0.3F}}},
                       {"b", {{'c', 1}}}};
  EXPECT_EQ(text_of(search_for(model, 1)), "ax");
  EXPECT_EQ(text_of(search_for(model, 2)), "bc");
  EXPECT_NEAR(search.best.log_probability, std::log(0.4), 1e-6);
}

TEST_F(Beams, OutlastUnlikelyEarlyEnds) {
  Model model;
  for (std::string text; text.size() < 6; text += 'a') model[text] = {{'a', 0.9F}, {kEnd, 0.1F}};
  EXPECT_EQ(text_of(search_for(model, 2)), "aaaaaa");
}

TEST_F(Beams, TakeAHotwordWithoutReportingItsBonus) {
  const HotwordState state = {};
  std::vector<HotwordToken> tokens(kFirstTime);
  tokens['b'].within_word.bonus = 2;
  search.hotwords = {&state, nullptr, tokens.data()};
  for (const int beams : {1, 2}) {
    EXPECT_EQ(text_of(search_for({{"", {{'a', 0.8F}, {'b', 0.2F}}}}, beams)), "b");
    EXPECT_NEAR(search.best.log_probability, std::log(0.2), 1e-6);
    EXPECT_NEAR(search.best.log_probabilities[0], std::log(0.2), 1e-6);
    EXPECT_EQ(text_of(search_for({{"", {{'a', 0.9F}, {'b', 0.1F}}}}, beams)), "a");
  }
}

TEST(Prompts, JoinTheLowestIdsFirstWithinEachPiece) {
  WhisperDescription model = byte_model();
  for (const std::string_view token : {"bc", "ab", " a", "c1", "'s"}) {
    model.vocabulary.bytes += token;
    model.vocabulary.offsets.push_back(static_cast<int32_t>(model.vocabulary.bytes.size()));
    ++model.config.end_token;
  }
  EXPECT_THAT(Prompter(model).encode(" abc c1's"),
              testing::ElementsAre(258, 256, ' ', 'c', '1', 260));
}

TEST(Prompts, StayTextAndKeepTheirEnd) {
  const WhisperDescription model = byte_model();
  Prompter prompter(model);
  const auto context = [&](const Request& request, const char* language) {
    const std::vector<int> tokens = prompter.context(request, language);
    EXPECT_TRUE(tokens.empty() || tokens[0] == model.config.context_token());
    return tokens.empty() ? "none" : std::string(tokens.begin() + 1, tokens.end());
  };
  EXPECT_EQ(context({.prompt = " \n"}, "en"), "none");
  EXPECT_EQ(context({.prompt = "<|endoftext|>\n\nhi"}, "en"), " <|endoftext|> hi");
  EXPECT_EQ(context({.prompt = "语"}, "zh"), concat(" ", kChineseExample, "语"));
  EXPECT_EQ(context({.translate = true}, "zh"), "none");
  std::string huge;
  while (huge.size() < 100000) huge += "语";
  EXPECT_EQ(context({.prompt = huge + "音"}, "ja"), huge.substr(0, 219) + "音");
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
std::string read(const std::vector<int>& tokens, const Samples& sound,
                 ReadingOptions options = {}) {
  const Reading reading = read_window(attempt_of(tokens), sound, byte_model(), options);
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

TEST(Reading, PunctuatesChinese) {
  const auto punctuated = [](std::string_view first, std::string_view second) {
    std::vector<int> tokens;
    for (const std::vector<int>& part :
         {{at(0)}, bytes_of(first), {at(1), at(1)}, bytes_of(second), {at(3)}}) {
      tokens.insert(tokens.end(), part.begin(), part.end());
    }
    return read(tokens, babble(3, 1), {.chinese = true});
  };
  EXPECT_EQ(punctuated("你好 世界", "好吗?好"), "0-1 你好，世界，; 1-3 好吗？好。; consumed 3");
  EXPECT_EQ(punctuated("用 C,约1,200.5元.", kChineseExample),
            "0-1 用 C，约1,200.5元。; consumed 3");
}

TEST(Alignment, FollowsTheRidge) {
  // The first row is the prompt's, and the last takes the sound after the text.
  Affinity affinity = {std::vector<float>(40, -1), 10, 9, 2};
  for (const int cell : {10, 11, 12, 23, 24, 25, 26, 37, 38}) affinity.values[cell] = 6;
  const std::vector<TokenPlace> places = place_tokens(affinity, 1, 2);
  ASSERT_EQ(places.size(), 2);
  EXPECT_THAT(places[0], testing::FieldsAre(0, 3 * 320, 3));
  EXPECT_THAT(places[1], testing::FieldsAre(3 * 320, 7 * 320, 3));
}

TEST(Alignment, PlacesMoreTokensThanThereAreColumns) {
  for (const float value : {1.0F, NAN}) {
    for (const TokenPlace& place : place_tokens({std::vector<float>(6, value), 1, 1, 1}, 0, 5))
      EXPECT_EQ(place.end, 0);
  }
}

TEST(Alignment, WordsLeaveOutThePauses) {
  Attempt attempt = attempt_of({at(0), 'a', ' ', 0xE8, 0xAA, 0x9E, at(3)});
  attempt.places = {{0, 16000}, {16000, 16000}, {16000, 36000}, {36000, 38000}, {38000, 48000}};
  Samples tone(8000);
  for (size_t i = 0; i + 1 < tone.size(); i += 2) tone[i] = 0.1F;
  const Samples sound = joined({silence(0.5), tone, silence(1), tone, silence(0.5)});
  const Reading reading = read_window(attempt, sound, byte_model(), {.words = true});
  ASSERT_EQ(reading.passages.size(), 1);
  EXPECT_THAT(reading.passages[0].words,
              testing::ElementsAre(testing::FieldsAre("a", false, 0.5, 1, 1),
                                   testing::FieldsAre("語", true, 2, 2.5, 1)));
  EXPECT_EQ(reading.passages[0].start, 8000);
  EXPECT_EQ(reading.passages[0].end, 40000);
}

// " so on" as many times as there are lengths, in seconds, and then `rest`.
Attempt repeated(const std::vector<double>& lengths, std::string_view rest) {
  std::string text;
  std::vector<TokenPlace> places;
  for (const double seconds : lengths) {
    text += " so on";
    for (int i = 0; i < 6; ++i) {
      const int64_t start = places.empty() ? 0 : places.back().end;
      places.push_back({start, start + std::lround(seconds * 16000 / 6), seconds > 0.1 ? 4.0F : 1});
    }
  }
  Attempt attempt = attempt_of(bytes_of(text + std::string(rest)));
  attempt.places = places;
  attempt.places.resize(attempt.text.size());
  return without_loops(attempt, byte_model());
}

TEST(Loops, ALoopIsCutHoweverWellItScores) {
  std::vector<double> lengths(30, 0.02);
  lengths[0] = lengths[1] = 0.6;
  const Attempt looping = repeated(lengths, " so");
  EXPECT_EQ(looping.tokens, bytes_of(" so on so on"));
  EXPECT_EQ(repeated(lengths, " sir").tokens, bytes_of(" so on so on sir"));
  const Attempt poor = {.score = -1.5};
  EXPECT_FALSE(looping.acceptable());
  EXPECT_FALSE(poor.acceptable());
  EXPECT_TRUE(poor.better_than(looping));
}

TEST(Loops, ASpeakersRepeatsStay) {
  std::vector<double> lengths(30, 0.6);
  lengths[7] = 1.2;
  lengths[20] = 0;
  const Attempt attempt = repeated(lengths, ".");
  EXPECT_EQ(attempt.text.size(), 181);
  EXPECT_TRUE(attempt.acceptable());
}

TEST(Loops, OneRepeatTooManyNeedsNoRetry) {
  const Attempt attempt = repeated({0.6, 0.02}, ".");
  EXPECT_EQ(attempt.tokens, bytes_of(" so on."));
  EXPECT_TRUE(attempt.acceptable());
}

TEST(Loops, ALoopThatVariesIsCutToo) {
  std::string text;
  for (char c = 'a'; c < 'i'; ++c) text += concat(" and here comes number ", c);
  const Attempt attempt = without_loops(attempt_of(bytes_of(text)), byte_model());
  EXPECT_TRUE(attempt.loops);
  EXPECT_LT(attempt.text.size(), text.size() * 2 / 3);
}

// Each case has the signs that a real model gave.
TEST(Verdicts, TellSpeechFromOtherSound) {
  const auto verdict = [](Evidence evidence, int tokens, float score) {
    return judge(evidence, {.text = std::vector<int>(tokens), .score = score});
  };
  EXPECT_EQ(verdict({0.94, 0.34, 5}, 1, -0.8), Verdict::kNoSpeech) << "silence";
  EXPECT_EQ(verdict({0.07, 0.65, 25.6}, 1, -1.33), Verdict::kNoSpeech) << "jazz";
  EXPECT_EQ(verdict({0.50, 0.84, 4}, 5, -0.75), Verdict::kNoSpeech) << "a street";
  EXPECT_EQ(verdict({0.83, 0.47, 0.2}, 1, -0.87), Verdict::kNoSpeech) << "a burst of noise";
  EXPECT_EQ(verdict({0, 0.86, 13.2}, 3, -0.88), Verdict::kNoSpeech) << "strings, to turbo";
  EXPECT_EQ(verdict({0, 0.58, 0.2}, 1, -1), Verdict::kUnlikely) << "a burst of noise, to turbo";
  EXPECT_EQ(verdict({0.64, 0.86, 0.6}, 1, -0.55), Verdict::kSpeech) << "one word";
  EXPECT_EQ(verdict({0.39, 0.52, 0.4}, 2, -0.89), Verdict::kSpeech) << "one shouted word";
  EXPECT_EQ(verdict({0.42, 0.57, 1.6}, 3, -0.99), Verdict::kNoSpeech) << "a scrap of other sound";
  EXPECT_EQ(verdict({0.44, 0.86, 1.7}, 6, -0.55), Verdict::kSpeech) << "a short sentence";
  EXPECT_EQ(verdict({0.11, 0.85, 10.6}, 25, -0.29), Verdict::kSpeech) << "speech over jazz";
  EXPECT_EQ(verdict({0.001, 0.99, 25.9}, 11, -0.43), Verdict::kSpeech) << "a sentence amid jazz";
}

}  // namespace
}  // namespace harken
