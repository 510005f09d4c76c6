// What must hold of any sound, checked on seeded ones with every family of model.
#include <limits>
#include <random>

#include "api/library_test.h"

namespace harken {
namespace {

using testing::HasSubstr;

class Properties : public LibraryTest, public testing::WithParamInterface<std::string> {
 protected:
  Properties() {
    if (GetParam() == "paraformer") {
      path = scratch / "paraformer.gguf";
      seed::write_paraformer(path, kSmallSenseVoice);
    } else if (GetParam() == "whisper") {
      path = scratch / "whisper";
      seed::write_whisper(path, kSmallWhisper);
    }
  }

  Model load(int threads) {
    harken_model_options chosen = options();
    chosen.threads = threads;
    return Model(to_utf8(path), chosen);
  }

  // Everything but the device's name.
  static std::string segments_of(const Result& result) {
    const std::string_view json = result.format("json");
    return std::string(json.substr(json.find("\"segments\"")));
  }

  // Each final's times and text, and its words' probabilities, which any changed sample moves.
  template <class NextSize>
  static std::string finals_of(Live live, std::span<const float> sound, NextSize next_size) {
    while (!sound.empty()) {
      const size_t size = std::min<size_t>(next_size(), sound.size());
      live.push(sound.first(size));
      sound = sound.subspan(size);
    }
    live.finish();
    std::string finals;
    for (const harken_live_event* event; (event = live.next())->kind != HARKEN_LIVE_END;) {
      if (event->kind != HARKEN_LIVE_FINAL) continue;
      const harken_segment& segment = *event->segment;
      finals += concat(segment.start_seconds, ' ', segment.end_seconds, ' ', segment.text);
      for (const harken_word* word : words(segment)) finals += concat(' ', word->probability);
    }
    return finals;
  }

  Path path = sensevoice;
  std::mt19937 random{1};
};

TEST_P(Properties, AClipsTextDependsOnNeitherItsBatchNorTheThreads) {
  const Model alone = load(1);
  std::vector<Samples> clips;
  std::vector<std::string> expected;
  for (int seed = 0; seed < 8; ++seed) {
    clips.push_back(babble(0.05 * static_cast<double>(1 + random() % 80), seed));
    expected.push_back(segments_of(alone.transcribe(Audio::samples(clips.back()))));
  }
  EXPECT_NE(expected[0], expected[1]);
  for (const int threads : {2, 3, 5}) {
    std::vector<size_t> picks(2 + random() % 6);
    std::vector<Audio> batch;
    batch.reserve(picks.size());
    for (size_t& pick : picks)
      batch.push_back(Audio::samples(clips[pick = random() % clips.size()]));
    const std::vector<Result> results = load(threads).transcribe(batch);
    for (size_t i = 0; i < picks.size(); ++i) {
      EXPECT_EQ(segments_of(results[i]), expected[picks[i]]) << threads << " threads, clip " << i;
    }
  }
}

TEST_P(Properties, TheSizesOfLivePushesChangeNothing) {
  const Model model = load(1);
  // Its channels turn to opposite phase midway, which the mix has to notice.
  const Samples talk = joined({silence(0.5), babble(3, 1), silence(1.5), babble(3, 2)});
  Samples stereo;
  for (size_t i = 0; i < talk.size(); ++i) {
    stereo.insert(stereo.end(), {talk[i], i < talk.size() / 2 ? talk[i] : -talk[i]});
  }
  for (const auto& [rate, channels] : {std::pair(16000, 1), {16000, 2}, {22050, 2}}) {
    const Samples& sound = channels == 1 ? talk : stereo;
    const harken_live_options form = {.sample_rate = rate, .channels = channels, .partial_ms = -1};
    const std::string expected = finals_of(Live(model, {}, form), sound, [] { return SIZE_MAX; });
    ASSERT_NE(expected, "");
    for (const size_t most : {8, 5000}) {
      const auto next_size = [&] { return random() % most * form.channels; };
      EXPECT_EQ(finals_of(Live(model, {}, form), sound, next_size), expected)
          << rate << " Hz, " << channels << " channels, pushes below " << most;
    }
  }
}

TEST_P(Properties, ANonFiniteSampleAnywhereIsAnError) {
  const Model model = load(1);
  for (const float bad : {std::nanf(""), std::numeric_limits<float>::infinity()}) {
    for (const size_t at : {size_t{1}, random() % sound.size(), sound.size() - 200}) {
      Samples spoiled = sound;
      spoiled[at] = bad;
      EXPECT_THAT(failure(HARKEN_NON_FINITE, [&] { model.transcribe(Audio::samples(spoiled)); }),
                  HasSubstr("NaN"))
          << bad << " at " << at;
      failure(HARKEN_BAD_AUDIO, [&] { Live(model).push(spoiled); });
    }
  }
}

TEST_P(Properties, ClippedSoundAndSoundBeyondFullScaleAreHeard) {
  const Model model = load(1);
  const Samples unscaled = scaled(sound, 32768);
  Samples clipped = unscaled;
  for (float& sample : clipped) sample = std::clamp(sample, -1.0F, 1.0F);
  for (const Samples& loud : {clipped, unscaled}) {
    EXPECT_NE(model.transcribe(Audio::samples(loud)).text(), "");
  }
}

INSTANTIATE_TEST_SUITE_P(, Properties, testing::Values("sensevoice", "paraformer", "whisper"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace harken
