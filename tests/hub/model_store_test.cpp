// Names, the folder, and the memory of failures.
#include "hub/catalogue.h"
#include "hub/disk.h"
#include "hub/fake_hub.h"

namespace harken {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

class Store : public HubTest {
 protected:
  void place_whisper(std::string_view name) const {
    for (const char* file : {"config.json", "tokenizer.json", "model.safetensors"}) {
      EXPECT_FALSE(store.find(name));
      place_by_hand(name, file, "{}");
    }
  }
};

TEST(ModelNames, AreTheCatalogueAndRepositories) {
  for (const char* name : {"sensevoice", "sensevoice-f16", "fsmn-vad", "whisper-medium.en",
                           "whisper-large", "whisper-large-v3-turbo", "some_one/Whisper-1.5"}) {
    EXPECT_TRUE(is_model_name(name)) << name;
  }
  for (const char* name : {"", "auto", "whisper-large.en", "a/", "/a", "a/b/c", "../a", "a/..",
                           "./a", "a\\b/c", "a/b?c", "C:/a", "dir/model.gguf", "sensevoice/a"}) {
    EXPECT_FALSE(is_model_name(name)) << name;
  }
}

TEST_F(Store, CreatesNothingUntilItDownloads) {
  EXPECT_FALSE(store.find("sensevoice"));
  EXPECT_FALSE(store.find("no such name"));
  EXPECT_EQ(store.list().size(), catalogue().size());
  EXPECT_THAT(fetch_error(ErrorCode::kInvalidArgument, "wisper"), HasSubstr("\"wisper\""));
  EXPECT_THAT(error_of(ErrorCode::kFile, [&] { store.remove("sensevoice"); }),
              HasSubstr("nothing"));
  EXPECT_FALSE(fs::exists(home));
}

TEST_F(Store, TakesFilesPlacedByHandWithNoRequest) {
  place_by_hand("sensevoice", "sensevoice-small-q8.gguf", "any bytes");
  place_whisper("whisper-tiny");
  EXPECT_EQ(store.find("sensevoice"), folder_of("sensevoice") / "sensevoice-small-q8.gguf");
  EXPECT_EQ(fetch("sensevoice"), store.find("sensevoice"));
  EXPECT_EQ(fetch("openai/whisper-tiny"), folder_of("whisper-tiny"));
  EXPECT_THAT(fake.hub().requests(), IsEmpty());
}

TEST_F(Store, ListsTheCatalogueThenOtherWholeModels) {
  place_by_hand("fsmn-vad", "fsmn-vad.gguf", "12345");
  place_whisper("someone/whole");
  place_by_hand("someone/begun", "config.json", "{}");
  const std::vector<ModelListing> models = store.list();
  ASSERT_EQ(models.size(), catalogue().size() + 1);
  EXPECT_EQ(models[0].name, "sensevoice");
  EXPECT_EQ(models[0].bytes, 254208320);
  EXPECT_THAT(models[0].licence, HasSubstr("FunASR"));
  EXPECT_FALSE(models[0].path);
  const auto vad = std::ranges::find(models, "fsmn-vad", &ModelListing::name);
  ASSERT_NE(vad, models.end());
  EXPECT_EQ(vad->path, folder_of("fsmn-vad") / "fsmn-vad.gguf");
  EXPECT_EQ(vad->bytes, 5);
  EXPECT_EQ(models.back().name, "someone/whole");
  EXPECT_EQ(models.back().bytes, 6);
}

TEST_F(Store, RemovesAModelWithItsDerivedCopy) {
  place_whisper("someone/one");
  place_whisper("someone/other");
  const Path derived = store.derived_file(folder_of("someone/one"));
  fs::create_directories(derived.parent_path());
  write_file(derived, "8 bits");
  store.remove("someone/one");
  EXPECT_FALSE(fs::exists(folder_of("someone/one")));
  EXPECT_FALSE(fs::exists(derived));
  EXPECT_TRUE(store.find("someone/other"));
}

TEST_F(Store, RemovesAPartialDownloadUnlessItIsUnderWay) {
  interrupt_download(1000);
  {
    FileLock downloader(home / "locks" / kModel);
    ASSERT_TRUE(downloader.try_lock());
    EXPECT_THAT(error_of(ErrorCode::kFile, [&] { store.remove(kModel); }),
                HasSubstr("being downloaded"));
  }
  store.remove(kModel);
  EXPECT_FALSE(fs::exists(folder_of(kModel)));
}

TEST_F(Store, NamesDerivedCopiesAfterTheAbsolutePath) {
  const Path model = scratch / "我的模型";
  fs::create_directories(model);
  const Path derived = store.derived_file(model);
  EXPECT_EQ(derived.parent_path(), home / "derived");
  EXPECT_EQ(store.derived_file(model / ""), derived);
  EXPECT_EQ(store.derived_file(model / ".." / model.filename()), derived);
  EXPECT_NE(store.derived_file(home / model.filename()), derived);
  EXPECT_EQ(store.derived_file("relative"), store.derived_file(fs::current_path() / "relative"));
}

TEST_F(Store, DefaultFolderFollowsTheEnvironment) {
  const auto default_folder = [] {
    return ModelStore({}).derived_file("model").parent_path().parent_path();
  };
#ifdef _WIN32
  environment.set("LOCALAPPDATA", to_utf8(home));
#else
  environment.set("HOME", to_utf8(home));
  environment.set("XDG_CACHE_HOME", "");
  EXPECT_EQ(default_folder(), home / ".cache" / "harken");
  environment.set("XDG_CACHE_HOME", to_utf8(home));
#endif
  EXPECT_EQ(default_folder(), home / "harken");
  environment.set("HARKEN_HOME", to_utf8(home));
  EXPECT_EQ(default_folder(), home);
}

TEST_F(Store, UnwritableStoreNamesTheRemedy) {
  write_file(home, "a file where the folder should be");
  EXPECT_THAT(fetch_error(ErrorCode::kFile, kModel, Need::kOptional),
              AllOf(HasSubstr(to_utf8(home)), HasSubstr("HARKEN_HOME")));
}

class OptionalDownload : public HubTest {
 protected:
  std::string optional_error(ErrorCode code) { return fetch_error(code, kModel, Need::kOptional); }

  // Leaves the hub working.
  std::string fail_once(int status, ErrorCode code) {
    answer_everything_with(status);
    std::string message = optional_error(code);
    fake.set_fault({});
    return message;
  }
  void expect_success() { EXPECT_TRUE(is_file(fetch(kModel, Need::kOptional))); }
  Path note() const { return folder_entries(home / "failures" / kModel).at(0); }
};

TEST_F(OptionalDownload, RepeatsARefusalWithNoRequest) {
  const std::string first = fail_once(403, ErrorCode::kHubRefused);
  EXPECT_THAT(optional_error(ErrorCode::kHubRefused),
              AllOf(StartsWith(first), HasSubstr("harken models pull sensevoice-f32")));
  EXPECT_EQ(fake.hub().requests().size(), 1);
}

TEST_F(OptionalDownload, IsTriedAgainAfterADay) {
  fail_once(503, ErrorCode::kNetwork);
  fs::last_write_time(note(), fs::last_write_time(note()) - 23h);
  optional_error(ErrorCode::kNetwork);
  fs::last_write_time(note(), fs::last_write_time(note()) - 2h);
  expect_success();
}

TEST_F(OptionalDownload, IsTriedAtAnotherEndpoint) {
  fail_once(503, ErrorCode::kNetwork);
  environment.set("HF_ENDPOINT", fake.hub().url() + "/mirror");
  expect_success();
}

TEST_F(OptionalDownload, IsForgivenByARequiredOne) {
  fail_once(503, ErrorCode::kNetwork);
  fs::remove(fetch(kModel, Need::kRequired));
  expect_success();
}

TEST_F(OptionalDownload, GivesWayToAFilePlacedByHand) {
  fail_once(403, ErrorCode::kHubRefused);
  place_by_hand(kModel, kFile, "any bytes");
  expect_success();
}

TEST_F(OptionalDownload, ForgetsCancellingAndBeingOffline) {
  observer.on_progress = [](const Progress&) { return false; };
  optional_error(ErrorCode::kCancelled);
  observer = {};
  environment.set("HF_HUB_OFFLINE", "1");
  optional_error(ErrorCode::kNetwork);
  environment.set("HF_HUB_OFFLINE", "");
  expect_success();
}

TEST_F(OptionalDownload, IgnoresADamagedNote) {
  fail_once(503, ErrorCode::kNetwork);
  write_file(note(), "");
  expect_success();
}

TEST_F(OptionalDownload, KeepsItsErrorIfTheNoteCannotBeWritten) {
  fs::create_directories(home);
  write_file(home / "failures", "a file where the folder should be");
  fail_once(403, ErrorCode::kHubRefused);
  expect_success();
}

}  // namespace
}  // namespace harken
