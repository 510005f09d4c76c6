// Whole seeded networks on each device, against the scalar reference.
#include <bit>

#include "backends/reference/reference_backend.h"
#include "models/loading.h"
#include "models/sanm_encoder.h"
#include "stage_recorder.h"
#include "support/fixtures.h"
#include "support/on_each_device.h"

namespace harken {
namespace {

std::string text_of(const Task& task) {
  std::string text;
  for (const Passage& passage : task.hearing.passages) text += passage.text + "|";
  return text;
}

std::string words_of(const Task& task) {
  std::string text;
  for (const Passage& passage : task.hearing.passages) {
    for (const Word& word : passage.words)
      text += concat(word.text, word.start_seconds, " ", std::bit_cast<uint32_t>(word.probability),
                     ";");
  }
  return text;
}

class Networks : public OnEachDevice {
 protected:
  Path sensevoice(const seed::SanmRecipe& recipe = kSmallSenseVoice) {
    Path path = folder / concat(++models_written, ".gguf");
    seed::write_sensevoice(path, recipe);
    return path;
  }
  Path paraformer(const seed::SanmRecipe& recipe = kSmallSenseVoice) {
    Path path = folder / concat(++models_written, ".gguf");
    seed::write_paraformer(path, recipe);
    return path;
  }
  Path whisper(const seed::WhisperRecipe& recipe = kSmallWhisper) {
    Path path = folder / concat(++models_written);
    seed::write_whisper(path, recipe);
    return path;
  }
  std::unique_ptr<Recognizer> load(const Path& path) {
    return prepare_recognizer(path, {precision()}, {})(ops());
  }

  void expect_agreement(const Path& path, const Samples& sound, const Path& reference_path) {
    const auto reference_ops = open_reference();
    const auto reference =
        prepare_recognizer(reference_path, {Precision::kExact}, {})(*reference_ops);
    Task expected_task = {.samples = sound};
    Task task = expected_task;
    const RecordedStages expected = record_stages(*reference_ops, *reference, expected_task);
    const RecordedStages actual = record_stages(ops(), *load(path), task);
    for (const char* stage : {"layer0", "encoder", "embeddings", "decoder"}) {
      if (!expected.contains("embeddings") && !actual.contains(stage)) continue;  // Paraformer's
      EXPECT_LT(relative_error(actual.at(stage).values, expected.at(stage).values), tolerance())
          << stage;
    }
    EXPECT_NE(text_of(expected_task), "");
    if (exact()) {
      EXPECT_EQ(text_of(task), text_of(expected_task));
    }
  }

  // Each sound's text when all are admitted together, and when each is alone.
  void expect_batch_changes_nothing(const Path& path, const std::vector<double>& lengths) {
    const auto model = load(path);
    const auto runner = model->make_runner({.step_seconds = 10});
    std::vector<Samples> sounds;
    std::vector<Task> tasks(lengths.size());
    for (size_t i = 0; i < lengths.size(); ++i) {
      tasks[i].samples = sounds.emplace_back(babble(lengths[i], i));
    }
    for (size_t admitted = 0, finished = 0; finished < tasks.size();) {
      while (admitted < tasks.size() && runner->admit(tasks[admitted])) ++admitted;
      ASSERT_GT(admitted, 1);
      finished += runner->step().size();
    }
    for (const Task& batched : tasks) {
      for (int repeat = 0; repeat < 3; ++repeat) {  // a GPU replays its recording from the third on
        Task alone = {.samples = batched.samples};
        run_alone(*runner, alone);
        EXPECT_EQ(text_of(batched), text_of(alone)) << batched.samples.size();
        EXPECT_EQ(batched.hearing.token_count, alone.hearing.token_count);
      }
    }
    EXPECT_NE(text_of(tasks[0]), "");
  }

  TemporaryFolder folder;
  int models_written = 0;
};

TEST_P(Networks, SenseVoiceAgreesInEveryFileType) {
  for (const TensorType type : {TensorType::kQ8_0, TensorType::kF16, TensorType::kF32}) {
    seed::SanmRecipe recipe = kSmallSenseVoice;
    recipe.type = type;
    const Path path = sensevoice(recipe);
    expect_agreement(path, babble(3.1, 1), path);
  }
}

TEST_P(Networks, SenseVoiceSurvivesActivationsPastF16) {
  seed::SanmRecipe recipe = kSmallSenseVoice;
  recipe.activation_scale = 65536;
  const Path path = sensevoice(recipe);
  const Samples sound = babble(3.1, 2);
  expect_agreement(path, sound, path);

  Task task = {.samples = sound};
  const RecordedStages stages = record_stages(ops(), *load(path), task);
  EXPECT_GT(std::ranges::max(std::span(stages.at("layer0").values).first(50 * recipe.width)),
            65504);
}

TEST_P(Networks, SenseVoiceSurvivesOutlierChannels) {
  seed::SanmRecipe recipe = kSmallSenseVoice;
  recipe.outlier_scale = 100;
  const Path path = sensevoice(recipe);
  expect_agreement(path, babble(3.1, 3), path);
}

TEST_P(Networks, ParaformerAgreesInEveryFileType) {
  for (const TensorType type : {TensorType::kQ8_0, TensorType::kF16, TensorType::kF32}) {
    seed::SanmRecipe recipe = kSmallSenseVoice;
    recipe.type = type;
    const Path path = paraformer(recipe);
    expect_agreement(path, babble(3.1, 1), path);
  }
}

TEST_P(Networks, ParaformerTextDoesNotDependOnTheBatch) {
  expect_batch_changes_nothing(paraformer(), {4, 0.01, 0.025, 1.3, 9.7, 0.5, 2.2});
}

TEST_P(Networks, ReadyFeaturesGiveTheirSoundsTextAlsoBesideSound) {
  const Samples sound = babble(3.1, 8);
  const auto model = load(paraformer());
  Task heard = {.samples = sound};
  Samples features = record_stages(ops(), *model, heard).at("input").values;
  features.resize(ceil_div<size_t>(frame_count(std::ssize(sound)), kFramesPerRow) * kFeatureWidth);
  const Cmvn cmvn = funasr_cmvn(kStackedFrames);
  for (size_t i = 0; i < features.size(); ++i) {
    const float scale = cmvn.scale[i % kFeatureWidth] * std::sqrt(128.0F);
    features[i] = features[i] / scale - cmvn.shift[i % kFeatureWidth];
  }
  for (const Path& path : {paraformer(), sensevoice()}) {
    const auto network = prepare_recognizer(path, {Precision::kExact}, {})(ops());
    const auto runner = network->make_runner({.step_seconds = 10});
    Task ready = {.samples = features, .request = {.from_features = true}};
    Task plain = {.samples = sound};
    ASSERT_TRUE(runner->admit(ready) && runner->admit(plain));
    ASSERT_EQ(runner->step().size(), 2);
    EXPECT_EQ(text_of(ready), text_of(plain));
    EXPECT_NE(text_of(ready), "");
  }
}

TEST_P(Networks, WhisperAgreesOnShortAndFullWindows) {
  const Path path = whisper();
  for (const double seconds : {0.9, 1.99, 2.0}) expect_agreement(path, babble(seconds, 4), path);
}

// A runner whose stages are watched computes every row of the padding.
TEST_P(Networks, WhisperPaddingIsTheSameWhenItsRowsAreCopied) {
  const auto model = load(whisper());
  const Samples sound = babble(2, 9);
  for (const int size : {8000, 8159, 8319, 30079, 30080}) {
    Task watched = {.samples = std::span(sound).first(size), .request = {.word_times = true}};
    Task plain = watched;
    record_stages(ops(), *model, watched);
    run_alone(*model->make_runner({}), plain);
    EXPECT_EQ(words_of(plain), words_of(watched)) << size;
    EXPECT_NE(words_of(plain), "");
  }
}

TEST_P(Networks, SenseVoiceTextDoesNotDependOnTheBatch) {
  expect_batch_changes_nothing(sensevoice(), {4, 0.01, 0.025, 1.3, 9.7, 0.5, 2.2});
}

TEST_P(Networks, WhisperTextDoesNotDependOnTheBatch) {
  expect_batch_changes_nothing(whisper(), {2, 0.01, 0.7, 4.5, 1.3, 1.1, 1.9});
}

TEST_P(Networks, WhisperBeamsAndWordsDoNotDependOnTheBatch) {
  const auto model = load(whisper());
  const auto runner = model->make_runner({.step_seconds = 10});
  const Samples sound = babble(2, 7);
  std::vector<Task> tasks;
  for (const int beams : {3, 1, 3, 2}) {
    tasks.push_back(
        {.samples = std::span(sound).subspan(2000 * tasks.size()),
         .request = {.word_times = true, .beams = beams, .prompt = tasks.empty() ? "a b" : ""}});
  }
  for (Task& task : tasks) ASSERT_TRUE(runner->admit(task));
  for (size_t finished = 0; finished < tasks.size();) finished += runner->step().size();
  for (const Task& batched : tasks) {
    Task alone = {.samples = batched.samples, .request = batched.request};
    run_alone(*runner, alone);
    EXPECT_EQ(words_of(batched), words_of(alone));
  }
  EXPECT_NE(words_of(tasks[0]), "");
}

TEST_P(Networks, WhisperRetriesAreSeeded) {
  seed::WhisperRecipe recipe = kSmallWhisper;
  recipe.tokens_per_second = 0;  // random weights score badly, so every temperature is tried
  recipe.languages = 1;          // and the one language is sure, so the window counts as speech
  const auto model = load(whisper(recipe));
  const Samples sound = babble(1, 5);
  Task first = {.samples = sound};
  Task second = first;
  run_alone(*model->make_runner({}), first);
  run_alone(*model->make_runner({}), second);
  EXPECT_GT(first.hearing.token_count, Hypothesis::kCapacity);
  EXPECT_EQ(first.hearing.token_count, second.hearing.token_count);
  EXPECT_EQ(text_of(first), text_of(second));
}

TEST_P(Networks, ANonFiniteResultIsAnErrorForThatClipAlone) {
  for (const Path& path : {sensevoice(), paraformer(), whisper()}) {
    for (const float poison : {NAN, INFINITY}) {
      const auto model = load(path);
      const auto runner = model->make_runner({.step_seconds = 10});
      const Samples good = babble(2, 6);
      Samples bad = good;
      bad[9000] = poison;
      Task spoiled = {.samples = bad};
      Task sound = {.samples = good};
      ASSERT_TRUE(runner->admit(spoiled) && runner->admit(sound));
      for (size_t finished = 0; finished < 2;) finished += runner->step().size();
      ASSERT_TRUE(spoiled.error) << path;
      error_of(ErrorCode::kNonFinite, [&] { std::rethrow_exception(spoiled.error); });
      EXPECT_FALSE(sound.error);
      EXPECT_NE(text_of(sound), "");
    }
  }
}

HARKEN_ON_EACH_DEVICE(Networks);

}  // namespace
}  // namespace harken
