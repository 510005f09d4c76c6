// A stand-in for Hugging Face and its file host, and a fixture that points a store at it.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "hub/loopback_server.h"
#include "hub/model_store.h"
#include "support/testing.h"

namespace harken {

inline constexpr char kFakeCommit[] = "0123456789abcdef0123456789abcdef01234567";

std::string seeded_bytes(size_t size, unsigned seed);
std::string sha256_of(std::string_view bytes);

// Every repository holds the same files. As on the real hub, JSON files redirect within the hub,
// and all others to a second host.
class FakeHub {
 public:
  using Fault = std::function<void(const ReceivedRequest&, Reply&)>;

  void put(const std::string& name, std::string bytes);
  void erase(const std::string& name);
  // Edits every reply of both hosts before it is sent.
  void set_fault(Fault fault);
  // Edits only the replies that carry a file's bytes.
  void set_body_fault(std::function<void(Reply&)> fault);
  // Answers with no redirects, as a caching mirror does.
  void answer_directly();

  const LoopbackServer& hub() const { return hub_; }
  const LoopbackServer& file_host() const { return file_host_; }
  // The Range header of each request for a large file's bytes; empty where there was none.
  std::vector<std::string> ranges() const;

 private:
  Reply handle(const ReceivedRequest& request);
  Reply reply_for(const ReceivedRequest& request) const;

  std::mutex mutex_;
  std::map<std::string, std::string> files_;
  Fault fault_;
  bool direct_ = false;
  LoopbackServer file_host_{[this](const ReceivedRequest& request) { return handle(request); }};
  LoopbackServer hub_{[this](const ReceivedRequest& request) { return handle(request); }};
};

// Sets environment variables until it is destroyed.
class ScopedEnvironment {
 public:
  ScopedEnvironment() = default;
  ~ScopedEnvironment();
  ScopedEnvironment(const ScopedEnvironment&) = delete;
  ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;

  // An empty value unsets it.
  void set(const std::string& name, const std::string& value);

 private:
  std::map<std::string, std::string> original_;
};

class HubTest : public testing::Test {
 protected:
  // The one GGUF model whose checksum is not pinned, so that any bytes can play it.
  static constexpr char kModel[] = "sensevoice-f32";
  static constexpr char kFile[] = "sensevoice-small.gguf";

  HubTest();

  Path fetch(std::string_view name = kModel, Need need = Need::kRequired) {
    return store.fetch(name, need, observer);
  }
  std::string fetch_error(ErrorCode code, std::string_view name = kModel,
                          Need need = Need::kRequired) {
    return error_of(code, [&] { fetch(name, need); });
  }
  Path folder_of(std::string_view name) const {
    return (home / "models" / path_from_utf8(name)).make_preferred();
  }
  void place_by_hand(std::string_view name, const char* file, std::string_view bytes) const;
  void answer_everything_with(int status);
  // Makes a download fail with `bytes` of it on disk, and leaves the hub working.
  void interrupt_download(size_t bytes, std::string_view name = kModel);

  ScopedEnvironment environment;
  TemporaryFolder scratch;
  Path home = scratch / "store 模型";
  ModelStore store{home};
  FakeHub fake;
  std::string weights = seeded_bytes(100'000, 1);
  std::vector<std::string> log;
  std::vector<Progress> progress;
  Observer observer{.on_log = [this](LogLevel, const std::string& line) { log.push_back(line); },
                    .on_progress =
                        [this](const Progress& step) {
                          progress.push_back(step);
                          return true;
                        }};
};

}  // namespace harken
