#include <cstring>
#include <thread>
#include <utility>

#include "api/library_test.h"

namespace harken {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class Api : public LibraryTest {
 protected:
  std::string text(const Audio& audio) const { return std::string(model.transcribe(audio).text()); }

  Model model{to_utf8(sensevoice), options()};
};

TEST_F(Api, SaysWhichModelAndDeviceRun) {
  const Result result = model.transcribe(Audio::samples(sound));
  EXPECT_THAT(log, ElementsAre(AllOf(HasSubstr("seeded.gguf on CPU ("), HasSubstr("thread"))));
  EXPECT_THAT(result.transcript().device, StartsWith("CPU ("));
  EXPECT_EQ(result.transcript().model, to_utf8(sensevoice));
  EXPECT_EQ(result.transcript().duration_seconds, 4);
  ASSERT_EQ(result.segments().size(), 1);
  EXPECT_EQ(result.segments()[0].end_seconds, 4);
  EXPECT_EQ(result.segments()[0].text, result.text());
  EXPECT_EQ(result.format("txt"), std::string(result.text()) + "\n");
}

TEST_F(Api, EveryWayOfGivingAudioGivesTheSameText) {
  const std::string expected = text(Audio::samples(sound));
  ASSERT_NE(expected, "");
  const std::string wave = wave_bytes(sound);
  write_file(scratch / "录音.wav", wave);
  EXPECT_EQ(text(Audio::file(to_utf8(scratch / "录音.wav"))), expected);
  EXPECT_EQ(text(Audio::bytes(std::as_bytes(std::span(wave)))), expected);
  EXPECT_EQ(Audio::bytes(std::as_bytes(std::span(wave))).read_all(), sound);

  std::string_view unread = wave;
  const auto trickle = [](void* rest, void* buffer, size_t size) -> int64_t {
    auto& bytes = *static_cast<std::string_view*>(rest);
    const size_t count = bytes.copy(static_cast<char*>(buffer), std::min<size_t>(size, 777));
    bytes.remove_prefix(count);
    return static_cast<int64_t>(count);
  };
  EXPECT_EQ(text(Audio::stream(trickle, &unread)), expected);

  Samples stereo;
  for (const float sample : sound) stereo.insert(stereo.end(), {sample, sample});
  EXPECT_EQ(text(Audio::samples(stereo, 16000, 2)), expected);
}

TEST_F(Api, LongAudioComesInOrderedSegments) {
  const Result result = model.transcribe(Audio::samples(babble(200, 2)));
  ASSERT_GE(result.segments().size(), 7);
  double covered = 0;
  std::string all;
  for (const harken_segment& segment : result.segments()) {
    EXPECT_EQ(segment.start_seconds, covered);
    EXPECT_LE(segment.end_seconds - segment.start_seconds, 30);
    covered = segment.end_seconds;
    all += (all.empty() ? "" : " ") + std::string(segment.text);
  }
  EXPECT_EQ(covered, 200);
  EXPECT_EQ(result.text(), all);
}

TEST_F(Api, AudioTooShortForAFrameIsEmpty) {
  install_whisper("whisper-tiny");
  const Model whisper("whisper-tiny", options());
  for (const Samples& clip : {Samples(), babble(0.01, 1)}) {
    EXPECT_EQ(text(Audio::samples(clip)), "");
    EXPECT_EQ(whisper.transcribe(Audio::samples(clip)).text(), "");
  }
}

TEST_F(Api, ThreadsThatShareAModelGetTheirOwnText) {
  install_whisper("whisper-tiny");
  const Model whisper("whisper-tiny", options());
  for (const Model* shared : {&std::as_const(model), &whisper}) {
    const auto run = [&](int i) {
      return std::string(shared->transcribe(Audio::samples(babble(1 + 0.7 * i, i))).text());
    };
    std::vector<std::string> together(8);
    {
      std::vector<std::jthread> threads;
      threads.reserve(together.size());
      for (int i = 0; i < together.size(); ++i)
        threads.emplace_back([&, i] { together[i] = run(i); });
    }
    for (int i = 0; i < together.size(); ++i) EXPECT_EQ(together[i], run(i));
    EXPECT_NE(together[6], together[7]);
  }
}

TEST_F(Api, TheThreadCountChangesNothing) {
  harken_model_options three = options();
  three.threads = 3;
  const Result result = Model(to_utf8(sensevoice), three).transcribe(Audio::samples(sound));
  EXPECT_THAT(result.transcript().device, HasSubstr("3 threads"));
  EXPECT_EQ(result.text(), text(Audio::samples(sound)));
}

TEST_F(Api, OneBadInputLeavesTheRestOfABatch) {
  Samples spoiled = sound;
  spoiled[100] = NAN;
  const Audio audios[] = {Audio::samples(sound), Audio::samples(spoiled), Audio::samples(sound)};
  harken_audio* inputs[] = {audios[0].get(), audios[1].get(), audios[2].get()};
  harken_result* outputs[3];
  EXPECT_EQ(harken_transcribe_batch(model.get(), inputs, 3, nullptr, outputs), HARKEN_NON_FINITE);
  EXPECT_THAT(harken_last_error(), HasSubstr("NaN"));
  EXPECT_EQ(outputs[1], nullptr);
  ASSERT_TRUE(outputs[0] != nullptr && outputs[2] != nullptr);
  for (const int good : {0, 2})
    EXPECT_EQ(Result(outputs[good]).text(), text(Audio::samples(sound)));
}

TEST_F(Api, ProgressRisesToTheEnd) {
  std::vector<double> done;
  const auto note = [](void* values, const harken_progress* now) -> int32_t {
    EXPECT_EQ(now->activity, HARKEN_TRANSCRIBING);
    EXPECT_EQ(now->total, 100);
    static_cast<std::vector<double>*>(values)->push_back(now->done);
    return 0;
  };
  model.transcribe(Audio::samples(babble(100, 1)), {.progress = note, .user_data = &done});
  ASSERT_GE(done.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(done));
  EXPECT_EQ(done.front(), 0);
  EXPECT_EQ(done.back(), 100);
}

TEST_F(Api, CancellingStopsEndlessAudioAndLeavesTheModelUsable) {
  struct Endless {
    std::string wave;
    size_t position = 0;
  } endless = {wave_bytes(sound)};
  constexpr size_t kHeader = 44;
  std::memset(&endless.wave[kHeader - 4], 0xFF, 4);  // the length that a pipe's writer gives
  const auto read = [](void* state, void* buffer, size_t size) -> int64_t {
    auto& [wave, position] = *static_cast<Endless*>(state);
    if (position == wave.size()) position = kHeader;
    const size_t count = wave.copy(static_cast<char*>(buffer), size, position);
    position += count;
    return static_cast<int64_t>(count);
  };
  const auto stop = [](void*, const harken_progress* now) -> int32_t { return now->done > 60; };
  failure(HARKEN_CANCELLED,
          [&] { model.transcribe(Audio::stream(read, &endless), {.progress = stop}); });
  EXPECT_NE(text(Audio::samples(sound)), "");
}

TEST_F(Api, AnOptionThatTheModelCannotHonourIsAnError) {
  install_whisper("whisper-tiny");
  const Model whisper("whisper-tiny", options());
  const Audio audio = Audio::samples(sound);
  EXPECT_THAT(failure(HARKEN_UNSUPPORTED, [&] { model.transcribe(audio, {.language = "de"}); }),
              AllOf(HasSubstr("\"de\""), HasSubstr("en, ja, ko, yue, zh")));
  EXPECT_THAT(failure(HARKEN_UNSUPPORTED, [&] { whisper.transcribe(audio, {.no_itn = 1}); }),
              AllOf(HasSubstr("whisper-tiny"), HasSubstr("ITN")));
  EXPECT_STREQ(whisper.transcribe(audio, {.language = "DE-at"}).transcript().language, "de");
}

TEST_F(Api, OptionsReachSenseVoice) {
  const std::string plain = text(Audio::samples(sound));
  EXPECT_NE(model.transcribe(Audio::samples(sound), {.no_itn = 1}).text(), plain);
  EXPECT_NE(model.transcribe(Audio::samples(sound), {.language = "ko"}).text(), plain);
}

TEST_F(Api, WindowsShareALanguage) {
  install_whisper("whisper-tiny");
  const Result result = Model("whisper-tiny", options()).transcribe(Audio::samples(babble(15, 3)));
  ASSERT_GE(result.segments().size(), 5);
  EXPECT_STRNE(result.transcript().language, "");
  for (const auto& segment : result.segments())
    EXPECT_STREQ(segment.language, result.transcript().language);
}

TEST_F(Api, MisuseIsAStatus) {
  harken_result* result = nullptr;
  harken_model* loaded = model.get();
  const Audio audio = Audio::samples(sound);
  EXPECT_EQ(harken_transcribe(nullptr, audio.get(), nullptr, &result), HARKEN_INVALID_ARGUMENT);
  EXPECT_EQ(harken_transcribe(model.get(), nullptr, nullptr, &result), HARKEN_INVALID_ARGUMENT);
  EXPECT_EQ(harken_transcribe(model.get(), audio.get(), nullptr, nullptr), HARKEN_INVALID_ARGUMENT);
  harken_model_options unsized = options();
  EXPECT_EQ(harken_model_load("auto", &unsized, &loaded), HARKEN_INVALID_ARGUMENT);
  EXPECT_THAT(harken_last_error(), HasSubstr("struct_size"));
  EXPECT_EQ(loaded, nullptr);
  EXPECT_THAT(failure(HARKEN_INVALID_ARGUMENT, [] { Model("auto", {.backend = 7}); }),
              HasSubstr("backend"));

  const Result first = model.transcribe(audio);
  EXPECT_THAT(failure(HARKEN_INVALID_ARGUMENT, [&] { model.transcribe(audio); }),
              HasSubstr("already"));
  EXPECT_THAT(failure(HARKEN_INVALID_ARGUMENT, [&] { first.format("doc"); }), HasSubstr("doc"));
}

TEST_F(Api, FieldsPastTheCallersStructAreNotRead) {
  const harken_transcribe_options older = {
      .struct_size = offsetof(harken_transcribe_options, language), .language = "nonsense"};
  harken_result* result = nullptr;
  EXPECT_EQ(harken_transcribe(model.get(), Audio::samples(sound).get(), &older, &result),
            HARKEN_OK);
  harken_result_free(result);
}

}  // namespace
}  // namespace harken
