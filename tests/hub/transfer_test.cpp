// Downloading one file, over every kind of bad connection and server.
#include <algorithm>
#include <array>
#include <future>

#include "base/checksum.h"
#include "hub/catalogue.h"
#include "hub/disk.h"
#include "hub/fake_hub.h"
#include "hub/pull.h"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#endif

namespace harken {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Clock = std::chrono::steady_clock;

class Transfer : public HubTest {
 protected:
  void expect_whole_download() { EXPECT_TRUE(read_file(fetch()) == weights); }
  Path part() const { return folder_entries(folder_of(kModel) / ".partial").at(0); }

  // Goes beneath the store, to choose the pin and not to wait for the real time limit.
  void pull(std::chrono::milliseconds patience, const std::string& pinned_bytes = "") {
    ModelSource source = model_source(kModel).value_or(ModelSource{});
    if (!pinned_bytes.empty()) {
      source.bytes = pinned_bytes.size();
      source.sha256 = sha256_of(pinned_bytes);
    }
    HubSettings settings = HubSettings::from_environment();
    settings.patience = patience;
    pull_model(source, folder_of(kModel), settings, observer);
  }

  void stall_after(size_t bytes) {
    fake.set_body_fault([bytes](Reply& reply) {
      reply.body.resize(reply.status == 200 ? bytes : 0);
      reply.hang = true;
    });
  }

  void drop_headers(const std::vector<std::string>& names) {
    fake.answer_directly();
    fake.set_fault([names](const ReceivedRequest&, Reply& reply) {
      for (const std::string& name : names) reply.headers.erase(name);
    });
  }
};

TEST(Checksum, MatchesPublishedValues) {
  EXPECT_EQ(sha256_of(std::string(1'000'000, 'a')),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
  EXPECT_EQ(checksum(ChecksumKind::kGitBlob, std::as_bytes(std::span(std::string_view("hello\n")))),
            "ce013625030ba8dba906f756967f9e9ca394464a");
}

TEST_F(Transfer, AnnouncesThenReportsThenLeavesOnlyTheFile) {
  observer.on_log = [&](LogLevel, const std::string& line) {
    EXPECT_THAT(fake.ranges(), IsEmpty());
    log.push_back(line);
  };
  expect_whole_download();
  EXPECT_THAT(log, ElementsAre(concat("downloading sensevoice-f32 (0.1 MB) to ",
                                      in_quotes(folder_of(kModel)))));
  EXPECT_EQ(progress.back().subject, kModel);
  EXPECT_EQ(progress.back().done, 100'000);
  EXPECT_EQ(progress.back().total, 100'000);
  EXPECT_THAT(folder_entries(folder_of(kModel)), ElementsAre(folder_of(kModel) / kFile));
  EXPECT_EQ(fake.hub().requests().at(0).target,
            "/FunAudioLLM/SenseVoiceSmall-GGUF/resolve/main/sensevoice-small.gguf");
}

TEST_F(Transfer, AcceptsAMirrorThatAnswersDirectly) {
  fake.answer_directly();
  expect_whole_download();
}

TEST_F(Transfer, AcceptsAMirrorThatRedirectsToTheHub) {
  const LoopbackServer mirror([&](const ReceivedRequest& request) {
    return Reply{.status = 308, .headers = {{"Location", fake.hub().url() + request.target}}};
  });
  environment.set("HF_ENDPOINT", mirror.url() + "/");
  expect_whole_download();
}

TEST_F(Transfer, AcceptsAMirrorThatGivesNoSize) {
  drop_headers({"Content-Length"});
  expect_whole_download();
  EXPECT_THAT(log, ElementsAre(HasSubstr("at least")));
}

TEST_F(Transfer, WarnsOfAMirrorThatGivesNoChecksum) {
  drop_headers({"ETag"});
  expect_whole_download();
  EXPECT_THAT(log, Contains(HasSubstr("no checksum")));
}

TEST_F(Transfer, RefusesWhatCannotBeCheckedAtAll) {
  drop_headers({"Content-Length", "ETag"});
  EXPECT_THAT(fetch_error(ErrorCode::kNetwork), HasSubstr("neither its size nor its checksum"));
}

TEST_F(Transfer, RefusesASignInPage) {
  fake.set_fault([](const ReceivedRequest&, Reply& reply) {
    reply = {.headers = {{"Content-Type", "text/html"}, {"Content-Length", "6"}}, .body = "<html>"};
  });
  EXPECT_THAT(fetch_error(ErrorCode::kNetwork), HasSubstr("web page"));
}

TEST_F(Transfer, TellsRefusalFromOtherFailures) {
  for (const int status : {401, 403, 404, 429, 500, 503}) {
    const ErrorCode code = status <= 404 ? ErrorCode::kHubRefused : ErrorCode::kNetwork;
    answer_everything_with(status);
    EXPECT_THAT(fetch_error(code), HasSubstr(concat("answered ", status)));
    fake.set_body_fault([status](Reply& reply) { reply = {.status = status, .body = "Sorry"}; });
    EXPECT_THAT(fetch_error(code), HasSubstr(concat("answered ", status)));
  }
  EXPECT_THAT(folder_entries(folder_of(kModel) / ".partial"), IsEmpty());
}

TEST_F(Transfer, UnreachableHubNamesTheRemediesAndNoSecret) {
  const LoopbackServer closed({});
  environment.set("HF_ENDPOINT", "http://user:secret@" + closed.host());
  environment.set("HF_TOKEN", "hf_secret");
  EXPECT_THAT(
      fetch_error(ErrorCode::kNetwork, "fsmn-vad"),
      AllOf(HasSubstr("HF_ENDPOINT"),
            HasSubstr(closed.url() + "/FunAudioLLM/fsmn-vad-GGUF/resolve/main/fsmn-vad.gguf"),
            HasSubstr(in_quotes(folder_of("fsmn-vad"))), Not(HasSubstr("secret"))));
}

TEST_F(Transfer, StopsInARedirectLoop) {
  fake.set_fault([](const ReceivedRequest&, Reply& reply) {
    reply = {.status = 302, .headers = {{"Location", "/again"}}};
  });
  EXPECT_THAT(fetch_error(ErrorCode::kNetwork), HasSubstr("redirects"));
}

TEST_F(Transfer, SendsTheTokenOnlyToTheEndpoint) {
  environment.set("HF_TOKEN", "hf_secret\n");
  expect_whole_download();
  for (const ReceivedRequest& request : fake.hub().requests()) {
    EXPECT_EQ(request.header("Authorization"), "Bearer hf_secret");
  }
  ASSERT_EQ(fake.file_host().requests().size(), 1);
  EXPECT_EQ(fake.file_host().requests()[0].header("Authorization"), "");
}

TEST_F(Transfer, GoesThroughAProxy) {
  const LoopbackServer closed({});
  fake.answer_directly();
  environment.set("HF_ENDPOINT", closed.url());
  environment.set("http_proxy", fake.hub().url());
  environment.set("no_proxy", "");
  environment.set("NO_PROXY", "");
  expect_whole_download();
  EXPECT_THAT(fake.hub().requests().at(0).target, testing::StartsWith(closed.url()));
}

TEST_F(Transfer, OpensTheCertificateFileThatEachVariableNames) {
  environment.set("HF_ENDPOINT", fake.hub().host());  // https is implied
  for (const std::string name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    environment.set(name, to_utf8(scratch / (name + ".pem")));
    EXPECT_THAT(HubSettings::from_environment().certificate_file, HasSubstr(name + ".pem"));
#ifndef _WIN32  // Schannel opens the file only after a handshake, which this server cannot make
    EXPECT_THAT(fetch_error(ErrorCode::kNetwork), HasSubstr(name + ".pem"));
#endif
  }
}

TEST_F(Transfer, OfflineMakesNoRequest) {
  environment.set("HF_HUB_OFFLINE", "True");
  EXPECT_THAT(fetch_error(ErrorCode::kNetwork), HasSubstr("HF_HUB_OFFLINE"));
  EXPECT_THAT(fake.hub().requests(), IsEmpty());
  environment.set("HF_HUB_OFFLINE", "0");
  expect_whole_download();
}

TEST_F(Transfer, ResumesDroppedConnectionsAtOnce) {
  fake.set_body_fault([](Reply& reply) { reply.body = reply.body.substr(0, 40'000); });
  expect_whole_download();
  EXPECT_THAT(fake.ranges(), ElementsAre("", "bytes=40000-", "bytes=80000-"));
}

TEST_F(Transfer, SurvivesDropsAtSeededPlaces) {
  for (unsigned seed = 0; seed < 5; ++seed) {
    fake.set_body_fault([random = std::mt19937(seed)](Reply& reply) mutable {
      reply.body = reply.body.substr(0, 1 + random() % 60'000);
      if (random() % 2 == 0) reply.headers.erase("Content-Length");  // the drop looks like the end
    });
    expect_whole_download();
    store.remove(kModel);
  }
}

TEST_F(Transfer, GivesUpOnDropsThatGetNoFurther) {
  fake.set_body_fault([&](Reply& reply) {
    reply = {.headers = {{"Content-Length", "100000"}}, .body = weights.substr(0, 500)};
  });
  fetch_error(ErrorCode::kNetwork);
  EXPECT_THAT(fake.ranges(), ElementsAre("", "bytes=500-"));
}

TEST_F(Transfer, ResumesInALaterRun) {
  interrupt_download(30'000);
  EXPECT_FALSE(store.find(kModel));
  expect_whole_download();
  EXPECT_EQ(fake.ranges().back(), "bytes=30000-");
}

TEST_F(Transfer, StartsAgainIfTheServerIgnoresRanges) {
  interrupt_download(30'000);
  fake.set_body_fault([&](Reply& reply) { reply = {.body = weights}; });
  const size_t before = fake.ranges().size();
  expect_whole_download();
  EXPECT_EQ(fake.ranges().size(), before + 1);
}

TEST_F(Transfer, StartsAgainIfTheFileChanged) {
  interrupt_download(30'000);
  weights = seeded_bytes(100'000, 2);
  fake.put(kFile, weights);
  const size_t before = fake.ranges().size();
  expect_whole_download();
  EXPECT_EQ(fake.ranges().at(before), "");
  EXPECT_EQ(folder_entries(folder_of(kModel)).size(), 1);
}

TEST_F(Transfer, StartsAgainIfThePartIsDamaged) {
  for (const size_t size : {30'000, 100'000, 200'000}) {
    interrupt_download(30'000);
    write_file(part(), seeded_bytes(size, 3));
    expect_whole_download();
    store.remove(kModel);
  }
}

TEST_F(Transfer, TakesAWholePartOfUnknownSize) {
  interrupt_download(30'000);
  write_file(part(), weights);
  drop_headers({"Content-Length"});
  expect_whole_download();
  EXPECT_EQ(fake.hub().requests().back().header("Range"), "bytes=100000-");
}

TEST_F(Transfer, RejectsAndDeletesWrongBytes) {
  fake.set_body_fault([](Reply& reply) { reply.body[777] ^= 1; });
  EXPECT_THAT(fetch_error(ErrorCode::kNetwork), HasSubstr(sha256_of(weights)));
  EXPECT_FALSE(store.find(kModel));
  EXPECT_THAT(folder_entries(folder_of(kModel) / ".partial"), IsEmpty());
}

TEST_F(Transfer, StopsReadingPastTheAnnouncedSize) {
  fake.set_body_fault([](Reply& reply) { reply = {.body = reply.body + "more", .hang = true}; });
  EXPECT_THAT(fetch_error(ErrorCode::kNetwork), HasSubstr("checksum"));
}

TEST_F(Transfer, PinOutranksTheHub) {
  EXPECT_THAT(error_of(ErrorCode::kNetwork, [&] { pull(5s, "shorter"); }), HasSubstr("has 7"));
  EXPECT_THAT(fake.ranges(), IsEmpty());
  const std::string other = seeded_bytes(weights.size(), 2);
  EXPECT_THAT(error_of(ErrorCode::kNetwork, [&] { pull(5s, other); }), HasSubstr(sha256_of(other)));
  pull(5s, weights);
  EXPECT_TRUE(store.find(kModel));
}

TEST_F(Transfer, GivesUpOnASilentHub) {
  EXPECT_LE(HubSettings::from_environment().patience, 7s);
  fake.set_fault([](const ReceivedRequest&, Reply& reply) { reply = {.status = 0, .hang = true}; });
  EXPECT_THAT(error_of(ErrorCode::kNetwork, [&] { pull(200ms); }), HasSubstr("nothing arrived"));
}

TEST_F(Transfer, GivesUpOnAStalledBodyAndKeepsIt) {
  stall_after(5000);
  EXPECT_THAT(error_of(ErrorCode::kNetwork, [&] { pull(700ms); }), HasSubstr("nothing arrived"));
  EXPECT_THAT(fake.ranges(), ElementsAre("", "bytes=5000-"));
  EXPECT_EQ(file_bytes(part()), 5000);
}

TEST_F(Transfer, ResumesAfterOneStall) {
  fake.set_body_fault([](Reply& reply) {
    reply.hang = reply.status == 200;
    if (reply.hang) reply.body.resize(5000);
  });
  pull(1500ms);
  EXPECT_TRUE(read_file(fetch()) == weights);
  EXPECT_THAT(fake.ranges(), ElementsAre("", "bytes=5000-"));
}

TEST_F(Transfer, WaitsAsABusyServerAsks) {
  std::map<std::string, int> asked;
  fake.set_fault([&](const ReceivedRequest& request, Reply& reply) {
    if (asked[request.method]++ > 0) return;
    reply = request.method == "HEAD"
                ? Reply{.status = 429, .headers = {{"RateLimit", R"("resolvers";r=0;t=1)"}}}
                : Reply{.status = 503, .headers = {{"Retry-After", "0"}}, .body = "Sorry"};
  });
  expect_whole_download();
  EXPECT_THAT(log,
              ElementsAre(HasSubstr("wait 1 s"), HasSubstr("downloading"), HasSubstr("wait 0 s")));
}

TEST_F(Transfer, WaitsNeitherForEverNorPastCancelling) {
  const auto ask_to_wait = [&](const char* seconds) {
    log.clear();
    fake.set_fault([seconds](const ReceivedRequest&, Reply& reply) {
      reply = {.status = 429, .headers = {{"Retry-After", seconds}}};
    });
  };
  for (const auto& [seconds, waits] : {std::pair("0", 5), std::pair("301", 0)}) {
    ask_to_wait(seconds);
    EXPECT_THAT(fetch_error(ErrorCode::kNetwork), HasSubstr("answered 429"));
    EXPECT_EQ(log.size(), waits);
  }
  ask_to_wait("300");
  observer.on_progress = [&](const Progress&) { return log.empty(); };
  fetch_error(ErrorCode::kCancelled);
}

TEST_F(Transfer, PassesOnTheHubsOwnExplanation) {
  fake.set_fault([](const ReceivedRequest&, Reply& reply) {
    reply = {.status = 403, .headers = {{"X-Error-Message", "Your request\x1B awaits review."}}};
  });
  EXPECT_THAT(fetch_error(ErrorCode::kHubRefused), HasSubstr("\"Your request awaits review.\""));
}

TEST_F(Transfer, ReadsTheOfficialClientsOtherVariables) {
  environment.set("HUGGING_FACE_HUB_TOKEN", "older");
  environment.set("TRANSFORMERS_OFFLINE", "1");
  environment.set("HF_HUB_DOWNLOAD_TIMEOUT", "60");
  const HubSettings settings = HubSettings::from_environment();
  EXPECT_EQ(settings.token, "older");
  EXPECT_TRUE(settings.offline);
  EXPECT_EQ(settings.patience, 60s);
  environment.set("HF_TOKEN", "newer");
  EXPECT_EQ(HubSettings::from_environment().token, "newer");
}

TEST_F(Transfer, SlowDownloadOutlastsTheTimeLimit) {
  fake.set_body_fault([](Reply& reply) { reply.pause = 10ms; });
  pull(700ms);  // takes a second
  EXPECT_TRUE(store.find(kModel));
  EXPECT_TRUE(std::is_sorted(progress.begin(), progress.end(),
                             [](const auto& a, const auto& b) { return a.done < b.done; }));
  EXPECT_GT(progress.size(), 10);
}

TEST_F(Transfer, CancelsWhileTheHubIsSilent) {
  fake.set_fault([](const ReceivedRequest&, Reply& reply) { reply = {.status = 0, .hang = true}; });
  const auto start = Clock::now();
  observer.on_progress = [&](const Progress&) { return Clock::now() - start < 100ms; };
  fetch_error(ErrorCode::kCancelled);
  EXPECT_LT(Clock::now() - start, 3s);
}

TEST_F(Transfer, CancelledDownloadResumes) {
  stall_after(5000);
  observer.on_progress = [](const Progress& step) { return step.done < 5000; };
  fetch_error(ErrorCode::kCancelled);
  EXPECT_FALSE(store.find(kModel));
  fake.set_fault({});
  observer = {};
  expect_whole_download();
  EXPECT_THAT(fake.ranges(), ElementsAre("", "bytes=5000-"));
}

TEST_F(Transfer, ThreadsShareOneDownload) {
  fake.set_body_fault([](Reply& reply) { reply.pause = 1ms; });
  std::array<std::future<Path>, 4> results;
  for (auto& result : results) {
    result = std::async(std::launch::async,
                        [&] { return ModelStore(home).fetch(kModel, Need::kRequired, {}); });
  }
  for (auto& result : results) EXPECT_TRUE(read_file(result.get()) == weights);
  EXPECT_THAT(fake.ranges(), ElementsAre(""));
}

TEST_F(Transfer, WaitingForAnotherDownloadCanBeCancelled) {
  FileLock other(home / "locks" / kModel);
  ASSERT_TRUE(other.try_lock());
  observer.on_progress = [](const Progress&) { return false; };
  fetch_error(ErrorCode::kCancelled);
  EXPECT_THAT(log, ElementsAre(HasSubstr("waiting")));
  EXPECT_THAT(fake.hub().requests(), IsEmpty());
}

#ifndef _WIN32
TEST_F(Transfer, FullDiskNamesTheFileAndTheCause) {
  interrupt_download(30'000);
  const Path full = part();
  std::filesystem::remove(full);
  std::filesystem::create_symlink("/dev/full", full);
  EXPECT_THAT(fetch_error(ErrorCode::kFile),
              AllOf(HasSubstr(in_quotes(full)), HasSubstr("No space left")));
  EXPECT_FALSE(store.find(kModel));
}

TEST_F(Transfer, TakesOverFromAKilledProcess) {
  stall_after(50'000);
  std::array<int, 2> halfway{};
  ASSERT_EQ(pipe(halfway.data()), 0);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    observer.on_progress = [&](const Progress& step) {
      if (step.done == 50'000) close(halfway[1]);
      return true;
    };
    fetch_error(ErrorCode::kNetwork);
    _exit(1);
  }
  close(halfway[1]);
  char nothing = 0;
  EXPECT_EQ(read(halfway[0], &nothing, 1), 0);
  close(halfway[0]);

  fake.set_fault({});
  observer.on_log = [&](LogLevel, const std::string& line) {
    if (log.empty()) kill(child, SIGKILL);
    log.push_back(line);
  };
  expect_whole_download();
  waitpid(child, nullptr, 0);
  EXPECT_THAT(log, ElementsAre(HasSubstr("waiting"), HasSubstr("downloading")));
  EXPECT_THAT(fake.ranges(), ElementsAre("", HasSubstr("bytes=")));
}
#endif

}  // namespace
}  // namespace harken
