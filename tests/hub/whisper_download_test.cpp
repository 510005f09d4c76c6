// Choosing the files of a Whisper repository.
#include "hub/disk.h"
#include "hub/fake_hub.h"

namespace harken {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr char kFineTune[] = "someone/whisper-tuned";
constexpr char kIndex[] = "model.safetensors.index.json";

std::vector<std::string> names_in(const Path& folder) {
  std::vector<std::string> names;
  for (const Path& path : folder_entries(folder)) names.push_back(to_utf8(path.filename()));
  return names;
}

class WhisperDownload : public HubTest {
 protected:
  WhisperDownload() {
    fake.put("config.json", R"({"model_type": "whisper"})");
    for (const char* name :
         {"generation_config.json", "tokenizer.json", "vocab.json", "added_tokens.json"}) {
      fake.put(name, "{}");
    }
    fake.put("model.safetensors", weights);
  }

  void use_shards() {
    fake.erase("model.safetensors");
    fake.put(kIndex, R"({"weight_map": {"a": "1.safetensors", "b": "2.safetensors",
                                        "c": "1.safetensors"}})");
    fake.put("1.safetensors", "first");
    fake.put("2.safetensors", weights);
    fake.put("fp32.safetensors", "not named");
  }

  void expect_rejected(const std::string& reason) {
    EXPECT_THAT(fetch_error(ErrorCode::kBadModel, kFineTune),
                AllOf(HasSubstr(kFineTune), HasSubstr(reason)));
    EXPECT_THAT(fake.ranges(), IsEmpty());
    EXPECT_THAT(log, IsEmpty());
    EXPECT_FALSE(std::filesystem::exists(folder_of(kFineTune)));
  }
};

TEST_F(WhisperDownload, TakesFourFilesFromOneCommit) {
  EXPECT_EQ(fetch(kFineTune), folder_of(kFineTune));
  EXPECT_THAT(names_in(folder_of(kFineTune)), ElementsAre("config.json", "generation_config.json",
                                                          "model.safetensors", "tokenizer.json"));
  const std::vector<ReceivedRequest> requests = fake.hub().requests();
  EXPECT_EQ(requests.at(0).target, "/someone/whisper-tuned/resolve/main/config.json");
  for (const ReceivedRequest& request : std::span(requests).subspan(1)) {
    if (request.target.starts_with("/api/")) continue;
    EXPECT_THAT(request.target, HasSubstr(kFakeCommit));
  }
  EXPECT_EQ(progress.back().total, store.list().back().bytes);
}

TEST_F(WhisperDownload, TakesAFineTuneWithOlderFiles) {
  fake.erase("generation_config.json");
  fake.erase("tokenizer.json");
  EXPECT_THAT(names_in(fetch(kFineTune)),
              ElementsAre("added_tokens.json", "config.json", "model.safetensors", "vocab.json"));
  EXPECT_TRUE(store.find(kFineTune));
}

TEST_F(WhisperDownload, TakesExactlyTheShardsThatTheIndexNames) {
  use_shards();
  EXPECT_THAT(names_in(fetch(kFineTune)),
              ElementsAre("1.safetensors", "2.safetensors", "config.json", "generation_config.json",
                          kIndex, "tokenizer.json"));
  EXPECT_TRUE(store.find(kFineTune));
  std::filesystem::remove(folder_of(kFineTune) / "2.safetensors");
  EXPECT_FALSE(store.find(kFineTune));
}

TEST_F(WhisperDownload, InterruptionKeepsFinishedShardsOutOfSight) {
  use_shards();
  interrupt_download(30'000, kFineTune);
  EXPECT_THAT(names_in(folder_of(kFineTune)), ElementsAre(".partial"));
  const size_t before = fake.ranges().size();
  EXPECT_TRUE(read_file(fetch(kFineTune) / "2.safetensors") == weights);
  EXPECT_EQ(fake.ranges().size(), before + 1);
}

TEST_F(WhisperDownload, CompletesAFolderThatWasBegunByHand) {
  place_by_hand("whisper-tiny", "model.safetensors", "mine");
  EXPECT_EQ(read_file(fetch("whisper-tiny") / "model.safetensors"), "mine");
  EXPECT_THAT(fake.ranges(), IsEmpty());
  EXPECT_EQ(fake.hub().requests().at(0).target,
            "/openai/whisper-tiny/resolve/169d4a4341b33bc18d8881c4b69c2e104e1cc0af/config.json");
}

TEST_F(WhisperDownload, ChecksSmallFilesToo) {
  fake.set_body_fault([](Reply& reply) {
    if (reply.body == "{}") reply.body = "[]";
  });
  EXPECT_THAT(fetch_error(ErrorCode::kNetwork, kFineTune),
              AllOf(HasSubstr("generation_config.json: "), HasSubstr("checksum")));
}

TEST_F(WhisperDownload, ServerErrorIsNotTakenForAnAbsentFile) {
  fake.set_fault([](const ReceivedRequest& request, Reply& reply) {
    if (request.target.ends_with("/generation_config.json")) reply = {.status = 503};
  });
  EXPECT_THAT(fetch_error(ErrorCode::kNetwork, kFineTune), HasSubstr("503"));
}

TEST_F(WhisperDownload, RefusalListsEveryFileToFetchByHand) {
  answer_everything_with(401);
  EXPECT_THAT(fetch_error(ErrorCode::kHubRefused, kFineTune),
              AllOf(HasSubstr("HF_TOKEN"), HasSubstr("tokenizer.json and model.safetensors"),
                    HasSubstr(in_quotes(folder_of(kFineTune)))));
}

TEST_F(WhisperDownload, RejectsOtherModels) {
  fake.put("config.json", R"({"model_type": "bert"})");
  expect_rejected("not a Whisper model");
  fake.put("config.json", "{");
  expect_rejected("not a JSON object");
}

TEST_F(WhisperDownload, RejectsAHugeConfigurationUnread) {
  fake.set_fault(
      [](const ReceivedRequest&, Reply& reply) { reply.headers["X-Linked-Size"] = "999999999"; });
  expect_rejected("MiB");
}

TEST_F(WhisperDownload, RejectsIncompleteRepositories) {
  use_shards();
  fake.erase("2.safetensors");
  expect_rejected("lacks 2.safetensors");
  fake.put(kIndex, R"({"weight_map": {}})");
  expect_rejected("no weight_map");
  fake.erase(kIndex);
  expect_rejected("only safetensors");
  fake.erase("tokenizer.json");
  fake.erase("added_tokens.json");
  expect_rejected("neither tokenizer.json");
}

TEST_F(WhisperDownload, RejectsShardsOutsideTheFolder) {
  use_shards();
  for (const char* shard :
       {R"("../1.safetensors")", R"("sub/1.safetensors")", R"("..\\1.safetensors")",
        R"("%2e%2e%2f1.safetensors")", R"("a:1.safetensors")", R"("config.json")", R"("")", "7"}) {
    fake.put(kIndex, concat(R"({"weight_map": {"a": )", shard, "}}"));
    expect_rejected("in the same folder");
  }
}

TEST(RealHub, DownloadsWhisperTiny) {
  if (environment_variable("HARKEN_TEST_HUB") != "1") {
    GTEST_SKIP() << "set HARKEN_TEST_HUB=1 to download 151 MB from Hugging Face";
  }
  const TemporaryFolder home;
  const ModelStore store(home.path());
  const Path folder = store.fetch("whisper-tiny", Need::kRequired, {});
  EXPECT_EQ(store.find("whisper-tiny"), folder);
  EXPECT_THAT(names_in(folder), ElementsAre("config.json", "generation_config.json",
                                            "model.safetensors", "tokenizer.json"));
  EXPECT_EQ(sha256_of(MappedFile(folder / "model.safetensors").text()),
            "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395");
}

}  // namespace
}  // namespace harken
