// What "auto" takes, when models are on disk and when the hub lets it down.
#include <future>

#include "api/library_test.h"
#include "hub/disk.h"

namespace harken {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class AutoModel : public LibraryTest {
 protected:
  std::string chosen(const char* language, int32_t no_itn = 0) {
    log.clear();
    const Model model("auto", options());
    return model.transcribe(Audio::samples(sound), {.no_itn = no_itn, .language = language})
        .transcript()
        .model;
  }
  size_t requests() const { return fake.hub().requests().size(); }
};

TEST_F(AutoModel, TakesSenseVoiceForItsLanguagesAndWhisperForTheRest) {
  install_sensevoice();
  install_whisper("whisper-small");
  for (const char* language : {"zh", "en", "yue", "ja", "ko"})
    EXPECT_EQ(chosen(language), "sensevoice");
  EXPECT_EQ(chosen("de"), "whisper-small");
  EXPECT_THAT(
      log, ElementsAre(AllOf(HasSubstr("whisper-small on CPU"), HasSubstr("the language is de"))));
  EXPECT_EQ(requests(), 0);
}

TEST_F(AutoModel, ListensFirstWhenNoLanguageIsGiven) {
  install_sensevoice();
  install_whisper("whisper-small");
  install_whisper("whisper-tiny");  // random weights spread their belief over 99 languages
  EXPECT_EQ(chosen(nullptr), "whisper-small");
  EXPECT_THAT(log, ElementsAre(HasSubstr("sounds like")));

  seed::WhisperRecipe english_and_chinese = kSmallWhisper;
  english_and_chinese.languages = 2;
  seed::write_whisper(folder_of("whisper-tiny"), english_and_chinese);
  EXPECT_EQ(chosen(nullptr), "sensevoice");
}

TEST_F(AutoModel, ListeningLosesNoSound) {
  install_sensevoice();
  seed::WhisperRecipe listener = kSmallWhisper;
  listener.languages = 2;
  seed::write_whisper(folder_of("whisper-tiny"), listener);
  const Samples long_sound = babble(130, 2);
  EXPECT_EQ(Model("auto", options()).transcribe(Audio::samples(long_sound)).text(),
            Model("sensevoice", options()).transcribe(Audio::samples(long_sound)).text());
}

TEST_F(AutoModel, TakesWhisperForEverythingIfTheHubRefusesSenseVoice) {
  install_whisper("whisper-small");
  answer_everything_with(403);
  EXPECT_EQ(chosen("en"), "whisper-small");
  EXPECT_THAT(log, ElementsAre(HasSubstr("the hub refuses sensevoice")));

  const size_t earlier = requests();
  EXPECT_EQ(chosen(nullptr), "whisper-small");
  EXPECT_EQ(requests(), earlier) << "neither sensevoice nor a listener is asked for";
  EXPECT_THAT(failure(HARKEN_UNSUPPORTED, [&] { chosen("en", 1); }), HasSubstr("only sensevoice"));
}

TEST_F(AutoModel, UsesWhatIsOnDiskWhileTheHubFails) {
  install_whisper("whisper-base");
  answer_everything_with(503);
  for (const char* language : {"en", "de"}) {
    EXPECT_EQ(chosen(language), "whisper-base");
    EXPECT_THAT(log, Contains(HasSubstr("could not be downloaded")));
    const size_t earlier = requests();
    EXPECT_EQ(chosen(language), "whisper-base");
    EXPECT_EQ(requests(), earlier);
  }
}

TEST_F(AutoModel, WarnsWhenItCannotCheckTheLanguage) {
  install_sensevoice();
  answer_everything_with(503);
  EXPECT_EQ(chosen(nullptr), "sensevoice");
  EXPECT_THAT(log, Contains(HasSubstr("the language is not checked")));
}

TEST_F(AutoModel, WithNothingOnDiskStopsWithTheRemedyAndTriesAgain) {
  answer_everything_with(503);
  for (int run = 0; run < 2; ++run) {
    const size_t earlier = requests();
    EXPECT_THAT(failure(HARKEN_NETWORK_ERROR, [&] { chosen("en"); }),
                AllOf(HasSubstr("HF_ENDPOINT"), HasSubstr("sensevoice-small-q8.gguf"),
                      HasSubstr(to_utf8(folder_of("sensevoice")))));
    EXPECT_GT(requests(), earlier);
  }
}

TEST_F(AutoModel, ADownloadHoldsUpNoOtherModelAndThoseWhoAwaitItCanCancel) {
  install_whisper("whisper-small");
  FileLock another_process(home / "locks" / "sensevoice");
  ASSERT_TRUE(another_process.try_lock());
  const Model model("auto", {.backend = HARKEN_BACKEND_CPU, .vad = "none"});

  using Action = std::function<void()>;
  const auto cancel_download_after = [&](Action action) {
    const auto on_progress = [](void* given, const harken_progress* progress) {
      if (progress->activity != HARKEN_DOWNLOADING) return 0;
      std::async(std::launch::async, *static_cast<Action*>(given)).get();
      return 1;
    };
    failure(HARKEN_CANCELLED, [&] {
      model.transcribe(Audio::samples(sound),
                       {.language = "en", .progress = on_progress, .user_data = &action});
    });
  };
  std::string meanwhile;
  cancel_download_after([&] {
    cancel_download_after([&] {
      meanwhile = model.transcribe(Audio::samples(sound), {.language = "de"}).transcript().model;
    });
  });
  EXPECT_EQ(meanwhile, "whisper-small");
}

TEST_F(AutoModel, ANamedModelIsNeverReplaced) {
  install_whisper("whisper-small");
  answer_everything_with(403);
  failure(HARKEN_HUB_REFUSED, [&] { Model("sensevoice", options()); });
}

TEST_F(AutoModel, TakesTheStandardsCodesWhereWhisperHasItsOwn) {
  install_whisper("whisper-small");
  for (const auto& [standard, own] : {std::pair("jv", "jw"), {"nb-NO", "no"}, {"fil", "tl"}}) {
    EXPECT_EQ(chosen(standard), "whisper-small");
    EXPECT_THAT(log, ElementsAre(HasSubstr(concat("the language is ", own))));
  }
}

TEST_F(AutoModel, AWrongLanguageCostsNoDownload) {
  EXPECT_THAT(failure(HARKEN_UNSUPPORTED, [&] { chosen("german"); }), HasSubstr("da, de, el"));
  EXPECT_EQ(requests(), 0);
}

TEST_F(AutoModel, WithNoVadToBeHadSaysSoOnce) {
  answer_everything_with(403);
  const Model model(to_utf8(sensevoice), options(nullptr));
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(model.transcribe(Audio::samples(babble(40, 1))).segments().size(), 2);
  }
  EXPECT_THAT(log, Contains(HasSubstr("quietest points")).Times(1));
}

}  // namespace
}  // namespace harken
