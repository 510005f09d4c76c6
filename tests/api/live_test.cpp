// Live audio through the public API.
#include <thread>

#include "api/library_test.h"

namespace harken {
namespace {

using testing::HasSubstr;

struct Heard {
  std::string kinds;  // a letter for each event
  std::string text;
  std::vector<std::string> finals;
  std::vector<std::pair<double, double>> bounds;
  std::vector<double> word_starts;
  double last_partial_end = 0;

  void add_final(const harken_segment& segment) {
    if (*segment.text == 0) return;
    finals.emplace_back(segment.text);
    bounds.emplace_back(segment.start_seconds, segment.end_seconds);
    for (const harken_word* word : words(segment)) word_starts.push_back(word->start_seconds);
  }

  // False at the end, or if nothing came in time.
  bool take(Live& live, int timeout_ms) {
    const harken_live_event* event = live.next(timeout_ms);
    if (event == nullptr) return false;
    kinds += "SPTFE"[event->kind];
    text += event->added_text;
    if (event->kind == HARKEN_LIVE_FINAL) add_final(*event->segment);
    if (event->kind == HARKEN_LIVE_PARTIAL) last_partial_end = event->segment->end_seconds;
    return event->kind != HARKEN_LIVE_END;
  }

  void take_all(Live& live) {
    live.finish();
    while (take(live, -1)) {
    }
  }
};

// Each block is examined before the next comes, as a microphone's would be.
Heard speak(Live& live, std::span<const float> sound, size_t block) {
  Heard heard;
  for (size_t first = 0; first < sound.size(); first += block) {
    live.push(sound.subspan(first, std::min(block, sound.size() - first)));
    while (heard.take(live, 1)) {
    }
  }
  heard.take_all(live);
  return heard;
}

std::string without_partials(std::string kinds) {
  std::erase(kinds, 'P');
  return kinds;
}

class LiveTest : public LibraryTest {
 protected:
  Model model{to_utf8(sensevoice), options()};
  Samples talk = joined({silence(1), babble(3, 1), silence(2), babble(2.5, 2), silence(1.5)});
};

TEST_F(LiveTest, GivesPartialsAndAFinalBeforeTheSoundEnds) {
  Live live(model);
  Heard heard;
  live.push(joined({silence(1), babble(2, 1)}));
  while (!heard.kinds.ends_with('P')) ASSERT_TRUE(heard.take(live, 20000)) << heard.kinds;
  live.push(silence(1.5));
  while (!heard.kinds.ends_with('F')) ASSERT_TRUE(heard.take(live, 20000)) << heard.kinds;
  EXPECT_EQ(without_partials(heard.kinds), "STF");
  ASSERT_EQ(heard.bounds.size(), 1);
  EXPECT_FALSE(heard.word_starts.empty());
  EXPECT_EQ(live.next(0), nullptr);
  live.finish();
  EXPECT_EQ(live.next()->kind, HARKEN_LIVE_END);
  EXPECT_EQ(live.next()->kind, HARKEN_LIVE_END);
}

TEST_F(LiveTest, FinalsDoNotDependOnHowTheSoundIsPushed) {
  Live at_once(model);
  const Heard expected = speak(at_once, talk, talk.size());
  ASSERT_EQ(expected.finals.size(), 2);
  for (const size_t block : {333, 4000}) {
    Live live(model);
    const Heard heard = speak(live, talk, block);
    EXPECT_EQ(heard.text, expected.text);
    EXPECT_EQ(heard.bounds, expected.bounds);
  }
}

TEST_F(LiveTest, PartialsGoOnThroughALongUtterance) {
  Live live(model);
  Heard heard;
  for (int part = 1; part <= 8; ++part) {
    live.push(babble(3, part));
    while (heard.last_partial_end < 3 * part) ASSERT_TRUE(heard.take(live, 20000)) << heard.kinds;
  }
  EXPECT_EQ(without_partials(heard.kinds), "S");
}

TEST_F(LiveTest, ALongerPauseJoinsUtterancesAndPartialsCanBeTurnedOff) {
  Live live(model, {}, {.partial_ms = -1, .pause_ms = 3000});
  EXPECT_EQ(speak(live, talk, 8000).kinds, "STFE");
}

TEST_F(LiveTest, KeepsTimeAtAnotherRateAndChannelCount) {
  Samples stereo;  // 48 kHz
  for (const float sample : talk) stereo.insert(stereo.end(), 6, sample);
  Live plain(model);
  Live live(model, {}, {.sample_rate = 48000, .channels = 2});
  const Heard expected = speak(plain, talk, 16000);
  const Heard heard = speak(live, stereo, 9600);
  ASSERT_EQ(heard.bounds.size(), 2);
  EXPECT_NEAR(heard.bounds[1].second, expected.bounds[1].second, 0.1);
}

TEST_F(LiveTest, StreamsOfManyThreadsAreNotCrossed) {
  const auto hear = [&](int seed) {
    Live live(model);
    return speak(live, joined({silence(0.5), babble(2.5, seed), silence(1)}), 4000).text;
  };
  std::vector<std::string> texts(8);
  {
    std::vector<std::jthread> threads(8);
    for (int i = 0; i < 8; ++i) threads[i] = std::jthread([&, i] { texts[i] = hear(i); });
  }
  for (int i = 0; i < 8; ++i) EXPECT_EQ(texts[i], hear(i));
  EXPECT_NE(texts[0], texts[1]);
}

TEST_F(LiveTest, AnotherThreadCanCancelAWait) {
  Live live(model);
  live.push(talk);
  const std::jthread other([&] { live.cancel(); });
  failure(HARKEN_CANCELLED, [&] {
    while (true) live.next();
  });
  failure(HARKEN_CANCELLED, [&] { live.push(talk); });
}

TEST_F(LiveTest, RefusesBadInputAndGoesOn) {
  failure(HARKEN_BAD_AUDIO, [&] { Live(model, {}, {.sample_rate = 5}); });
  failure(HARKEN_INVALID_ARGUMENT, [&] { Live(model, {}, {.pause_ms = 5}); });
  failure(HARKEN_UNSUPPORTED, [&] { Live(model, {.translate = 1}); });
  Live live(model, {}, {.channels = 2});
  EXPECT_THAT(failure(HARKEN_INVALID_ARGUMENT, [&] { live.push(Samples(3)); }),
              HasSubstr("do not divide"));
  failure(HARKEN_BAD_AUDIO, [&] { live.push(Samples(4, NAN)); });
  live.push(silence(4));
  EXPECT_DOUBLE_EQ(live.backlog_seconds(), 2);
  Heard heard;
  heard.take_all(live);
  EXPECT_EQ(heard.kinds, "E");
  failure(HARKEN_INVALID_ARGUMENT, [&] { live.push(silence(1)); });
}

TEST_F(LiveTest, AutoChoosesAModel) {
  install_sensevoice();
  install_whisper("whisper-tiny");
  install_whisper("whisper-small");
  const Model automatic("auto", options());
  Live live(automatic);
  const std::string kinds = speak(live, talk, 4000).kinds;
  EXPECT_EQ(std::ranges::count(kinds, 'F'), std::ranges::count(kinds, 'S'));
  EXPECT_GE(std::ranges::count(kinds, 'F'), 2);
  EXPECT_THAT(log, testing::Contains(HasSubstr("chosen because")));
}

TEST_F(LiveTest, SenseVoicesFinalsAreTheFiles) {
  const auto data = environment_variable("HARKEN_TEST_DATA");
  const auto trained = environment_variable("HARKEN_TEST_SMALL_SENSEVOICE");
  if (!data || !trained) GTEST_SKIP() << "it needs the test data and the small SenseVoice";
  const std::string vad = *data + "/fsmn-vad/fsmn-vad.gguf";
  const Model real(*trained, options(vad.c_str()));
  Samples hiss = silence(1);
  std::mt19937 random(1);
  for (float& sample : hiss) sample = 1e-6F * (static_cast<float>(random() % 2001) - 1000);
  for (const char* name : {"toy/clips/en-short.flac", "toy/clips/zh-long.flac",
                           "toy/clips/en-90s.flac", "toy/clips/en-pauses.flac", "speech/jfk.wav"}) {
    SCOPED_TRACE(name);
    // A faint start is raised for the VAD at first, and must be scored again.
    const Samples speech = joined({hiss, Audio::file(*data + "/" + name).read_all()});
    const Result file = real.transcribe(Audio::samples(speech));
    Heard expected;
    for (const harken_segment& segment : file.segments()) expected.add_final(segment);
    for (const size_t block : {size_t{1600}, speech.size()}) {
      Live live(real);
      const Heard heard = speak(live, speech, block);
      EXPECT_EQ(heard.text, file.text());
      EXPECT_EQ(heard.bounds, expected.bounds);
      EXPECT_EQ(heard.word_starts, expected.word_starts);
    }
  }
}

}  // namespace
}  // namespace harken
