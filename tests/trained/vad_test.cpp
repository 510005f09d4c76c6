// The published FSMN-VAD.
#include "models/front_end.h"
#include "trained/trained.h"

namespace harken {
namespace {

class RealVad : public Trained {
 protected:
  std::vector<float> scores(std::span<const float> sound) {
    Task task = {.samples = sound};
    run_alone(*load_vad(ops(), Gguf(vad_file()))->make_runner({}), task);
    return task.silence;
  }

  // In milliseconds, each end rounded down to the last whole frame as the official code has it.
  std::string segments(const std::string& name) {
    const Samples sound = recording(name);
    const auto network = load_vad(ops(), Gguf(vad_file()));
    const auto runner = network->make_runner({});
    const LoadedVad vad(*network, *runner);
    Scheduler scheduler;
    Scheduler::Client client(scheduler);
    SpeechFinder finder(SampleStream(sound), &vad, 30 * kSampleRate);
    Scheduler::Source source(client);
    std::vector<Speech> clips;
    for (; !finder.finished(); client.flush()) {
      if (!finder.advance(source, clips)) client.wait(std::chrono::seconds(1));
    }
    std::string text;
    for (const Speech& clip : clips) {
      const int64_t end = std::min(clip.end, frame_count(std::ssize(sound)) * 160);
      text += concat(text.empty() ? "" : " ", clip.start / 16, "-", end / 16);
    }
    return text;
  }
};

TEST_P(RealVad, GivesThePublishedSegments) {
  EXPECT_EQ(segments("speech/sample.wav"), "770-2400 3380-5980");
  EXPECT_EQ(segments("speech/vad_example.wav"),
            "70-2340 2620-6200 6480-23670 23950-26250 26780-28990 29950-31430 31750-37600 "
            "38210-46900 47310-49630 49910-56460 56740-59540 59820-70450");
  EXPECT_EQ(segments("toy/clips/en-pauses.flac"), "750-2070 3850-6650 8770-10530");
}

TEST_P(RealVad, GivesTheKnownScores) {
  const std::vector<float> p = scores(recording("speech/sample.wav"));
  ASSERT_EQ(p.size(), 598);
  EXPECT_THAT((std::vector{p[0], p[50], p[110], p[300]}),
              testing::Pointwise(testing::FloatNear(1e-4), {0.4104F, 0.7792F, 0.0150F, 0.9803F}));
}

TEST_P(RealVad, ScoresAChunkWithItsMarginsAsTheWhole) {
  const Samples sound = recording("speech/sample.wav");
  const auto vad = load_vad(ops(), Gguf(vad_file()));
  const int frames = vad->frames_before() + 50 + vad->frames_after();
  const std::vector<float> whole = scores(sound);
  const std::vector<float> chunk =
      scores(std::span(sound).subspan(100 * 160, (frames - 1) * 160 + 400));
  EXPECT_TRUE(std::ranges::equal(std::span(chunk).subspan(vad->frames_before(), 50),
                                 std::span(whole).subspan(100 + vad->frames_before(), 50)));
}

HARKEN_ON_EACH_DEVICE(RealVad);

}  // namespace
}  // namespace harken
