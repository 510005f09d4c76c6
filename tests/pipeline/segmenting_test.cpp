// From samples to pieces: endpoints, cuts, packing and the clock.
#include <utility>

#include "models/front_end.h"
#include "pipeline/loudness.h"
#include "pipeline/packer.h"
#include "pipeline/speech_finder.h"
#include "support/fixtures.h"

namespace harken {
namespace {

using testing::ElementsAre;
using testing::Pair;

constexpr int64_t kLongest = 30 * kSampleRate;

std::vector<std::pair<int64_t, int64_t>> endpoints(const std::vector<int>& alternating_runs) {
  Endpointer endpointer;
  std::vector<std::pair<int64_t, int64_t>> closed;
  for (size_t run = 0; run < alternating_runs.size(); ++run) {
    for (int frame = 0; frame < alternating_runs[run]; ++frame) {
      if (const auto speech = endpointer.push(run % 2 == 0 ? 0.21F : 0.19F)) {
        closed.emplace_back(speech->begin, speech->end);
      }
    }
  }
  return closed;
}

TEST(Endpointer, AddsMarginsBridgesShortPausesAndIgnoresBlips) {
  // The fifteenth vote comes at frame 114. The votes fall at 204, and 65 quiet frames follow.
  EXPECT_THAT(endpoints({100, 100, 200}), ElementsAre(Pair(114 - 40, 204 + 65 - 54 + 1)));
  EXPECT_THAT(endpoints({100, 100, 50, 100, 200}), ElementsAre(Pair(74, 366)));
  EXPECT_THAT(endpoints({100, 14, 200}), ElementsAre());
  EXPECT_THAT(endpoints({0, 100, 200}), ElementsAre(Pair(0, 116)));
}

// Hears speech in any frame that starts with a sample other than zero.
class ZeroVad : public Vad {
  class ZeroRunner : public Runner {
    size_t appetite() const override { return 0; }
    bool admit(Task& task) override { return task_ == nullptr && (task_ = &task) != nullptr; }
    std::vector<Task*> step() override {
      task_->silence.resize(frame_count(task_->samples.size()));
      for (size_t t = 0; t < task_->silence.size(); ++t) {
        task_->silence[t] = task_->samples[t * FilterBankSpec::kHop] == 0 ? 1 : 0;
      }
      return {std::exchange(task_, nullptr)};
    }
    void cancel(Task& /*task*/) override { task_ = nullptr; }
    Task* task_ = nullptr;
  };

 public:
  int frames_before() const override { return 78; }
  int frames_after() const override { return 2; }
  std::unique_ptr<Runner> make_runner(const RunnerOptions& /*options*/) const override {
    return std::make_unique<ZeroRunner>();
  }
};

using Bounds = std::vector<std::pair<int64_t, int64_t>>;

// Checks that decoded input and input in memory give the same clips, with the right samples,
// however far the VAD looks ahead.
Bounds find_speech(const Samples& sound, bool with_vad) {
  const auto runner = ZeroVad().make_runner({});
  const LoadedVad vad(ZeroVad(), *runner);
  const auto find = [&](SampleStream stream, int64_t lookahead = 0) {
    Scheduler scheduler;
    Scheduler::Client client(scheduler);
    SpeechFinder finder(std::move(stream), with_vad ? &vad : nullptr, kLongest);
    finder.set_lookahead(lookahead);
    Scheduler::Source source(client);
    std::vector<Speech> clips;
    while (!finder.finished()) {
      if (!finder.advance(source, clips)) client.wait(std::chrono::seconds(1));
      client.flush();
    }
    Bounds bounds;
    int64_t given_until = 0;
    for (const auto& [clip, start, end] : clips) {
      bounds.emplace_back(start, end);
      EXPECT_TRUE(
          std::ranges::equal(clip.samples, std::span(sound).subspan(clip.start, clip.size())));
      EXPECT_GE(clip.start, given_until) << "no sound is given twice";
      given_until = clip.start + clip.size();
      EXPECT_TRUE(clip.start <= start && end <= given_until);
    }
    return bounds;
  };
  Bounds bounds = find(SampleStream(sound));
  EXPECT_EQ(find(SampleStream(*open_audio_samples(sound, kSampleRate, 1))), bounds);
  EXPECT_EQ(find(SampleStream(*open_audio_samples(sound, kSampleRate, 1)), 100 * kSampleRate),
            bounds);
  return bounds;
}

TEST(SpeechFinder, FindsSpeechAcrossChunksAndAtTheEnd) {
  const Samples sound = joined({silence(29), babble(3, 1), silence(70), babble(2.005, 2)});
  EXPECT_THAT(find_speech(sound, true),
              ElementsAre(Pair(2874 * 160, 3216 * 160), Pair(10174 * 160, sound.size())));
}

TEST(SpeechFinder, MarginsNeverOverlapHoweverShortThePause) {
  for (int pause_ms = 500; pause_ms < 1400; pause_ms += 10) {
    const Samples sound =
        joined({silence(28), babble(1, 1), silence(pause_ms / 1000.0), babble(1, 2), silence(1)});
    EXPECT_EQ(find_speech(sound, true).size(), pause_ms < 560 ? 1 : 2) << pause_ms;
  }
}

TEST(SpeechFinder, FindsNothingInSilenceOrLessThanAFrame) {
  for (const Samples& sound : {silence(65), babble(0.01, 1), Samples()}) {
    EXPECT_THAT(find_speech(sound, true), ElementsAre());
  }
}

TEST(SpeechFinder, CutsLongSpeechAtItsPauses) {
  const Samples pause = scaled(babble(0.3, 9), 1e-3F);
  const Samples sound = joined({babble(24, 1), pause, babble(27, 2), pause, babble(10, 3)});
  for (const bool with_vad : {false, true}) {
    const Bounds bounds = find_speech(sound, with_vad);
    ASSERT_EQ(bounds.size(), 3);
    EXPECT_NEAR(bounds[0].second / 16000.0, 24.15, 0.15);
    EXPECT_NEAR(bounds[1].second / 16000.0, 51.45, 0.15);
  }
}

TEST(SpeechFinder, CoversUnbrokenSoundOnceInClipsOfUsefulLength) {
  for (const double seconds : {30.0, 30.01, 37.6, 59.99, 60.0, 60.01, 133.3}) {
    const Samples sound = babble(seconds, 4);
    for (const bool with_vad : {false, true}) {
      int64_t covered = 0;
      for (const auto& [start, end] : find_speech(sound, with_vad)) {
        EXPECT_EQ(start, covered) << seconds;
        EXPECT_LE(end - start, kLongest) << seconds;
        EXPECT_GE(end - start, kLongest / 10) << seconds;
        covered = end;
      }
      EXPECT_EQ(covered, sound.size());
    }
  }
}

// With margins of five samples.
Speech speech_at(int64_t start, int size, float level) {
  return {Clip::owning(start - 5, Samples(size + 10, level)), start, start + size};
}

TEST(Packer, FillsWindowsAndMapsTimesBack) {
  const Abilities model = {.longest_piece = 100, .pads_pieces = true};
  Packer packer;
  packer.add(speech_at(1000, 30, 0.5F));
  packer.add(speech_at(2000, 40, 0.25F));
  EXPECT_FALSE(packer.take(model, false)) << "more may fit";
  packer.add(speech_at(3000, 95, 0.5F));

  const Piece piece = packer.take(model, false).value();
  EXPECT_TRUE(
      std::ranges::equal(piece.sound.samples, joined({Samples(40, 0.5F), Samples(50, 0.25F)})));
  EXPECT_EQ(piece.start_on_clock(0), 1000);
  EXPECT_EQ(piece.start_on_clock(15), 1010);
  for (const int in_pause : {35, 40, 45}) {
    EXPECT_EQ(piece.end_on_clock(in_pause), 1030);
    EXPECT_EQ(piece.start_on_clock(in_pause), 2000);
  }
  EXPECT_EQ(piece.end_on_clock(500), 2040);
  EXPECT_EQ(packer.take(model, false).value().sound.size(), 95) << "its margins would not fit";
  EXPECT_TRUE(packer.empty());
}

TEST(Packer, GivesOtherModelsEachClipBare) {
  Packer packer;
  packer.add(speech_at(1000, 30, 0.5F));
  const Piece piece = packer.take({.longest_piece = 100}, false).value();
  EXPECT_EQ(piece.sound.size(), 30);
  EXPECT_EQ(piece.start_on_clock(0), 1000);
  EXPECT_EQ(piece.end_on_clock(30), 1030);
}

TEST(Loudness, RaisesOnlyFaintSound) {
  const auto peak = [](float given) { return audible(Clip::owning(0, {0, given})).samples[1]; };
  EXPECT_FLOAT_EQ(peak(0.001F), 0.25F);
  EXPECT_EQ(peak(0.05F), 0.05F);
  EXPECT_EQ(peak(0), 0);
}

}  // namespace
}  // namespace harken
