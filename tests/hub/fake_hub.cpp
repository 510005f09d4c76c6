#include "hub/fake_hub.h"

#include <cstdlib>
#include <random>

#include "base/checksum.h"

namespace harken {
namespace {

void set_variable(const std::string& name, const std::string& value) {
#ifdef _WIN32
  _wputenv_s(path_from_utf8(name).c_str(), path_from_utf8(value).c_str());
#else
  if (value.empty()) {
    unsetenv(name.c_str());
  } else {
    setenv(name.c_str(), value.c_str(), 1);
  }
#endif
}

Reply file_reply(const ReceivedRequest& request, const std::string& bytes,
                 const std::string& etag) {
  Reply reply{.headers = {{"ETag", etag}}, .body = bytes};
  if (const std::string range = request.header("Range"); !range.empty()) {
    const size_t first = std::stoull(range.substr(range.find('=') + 1));
    if (first >= bytes.size()) return {.status = 416};
    reply.status = 206;
    reply.headers["Content-Range"] =
        concat("bytes ", first, "-", bytes.size() - 1, "/", bytes.size());
    reply.body.erase(0, first);
  }
  reply.headers["Content-Length"] = concat(reply.body.size());
  return reply;
}

}  // namespace

std::string seeded_bytes(size_t size, unsigned seed) {
  std::mt19937 random(seed);
  std::string bytes(size, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

std::string sha256_of(std::string_view bytes) {
  return checksum(ChecksumKind::kSha256, std::as_bytes(std::span(bytes)));
}

void FakeHub::put(const std::string& name, std::string bytes) {
  const std::scoped_lock lock(mutex_);
  files_[name] = std::move(bytes);
}

void FakeHub::erase(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  files_.erase(name);
}

void FakeHub::set_fault(Fault fault) {
  const std::scoped_lock lock(mutex_);
  fault_ = std::move(fault);
}

void FakeHub::set_body_fault(std::function<void(Reply&)> fault) {
  set_fault([fault = std::move(fault)](const ReceivedRequest& request, Reply& reply) {
    if (request.method == "GET" && reply.status / 100 == 2) fault(reply);
  });
}

void FakeHub::answer_directly() {
  const std::scoped_lock lock(mutex_);
  direct_ = true;
}

std::vector<std::string> FakeHub::ranges() const {
  std::vector<std::string> ranges;
  for (const ReceivedRequest& request : file_host_.requests())
    ranges.push_back(request.header("Range"));
  return ranges;
}

Reply FakeHub::handle(const ReceivedRequest& request) {
  const std::scoped_lock lock(mutex_);
  Reply reply = reply_for(request);
  if (fault_) fault_(request, reply);
  return reply;
}

Reply FakeHub::reply_for(const ReceivedRequest& request) const {
  const std::string name = request.target.substr(request.target.rfind('/') + 1);
  if (!files_.contains(name)) return {.status = 404, .body = "Entry not found"};
  const std::string& bytes = files_.at(name);
  if (request.target.starts_with("/blobs/")) {
    return file_reply(request, bytes, '"' + sha256_of("not the file's checksum") + '"');
  }

  const bool large = !name.ends_with(".json");
  const auto kind = large ? ChecksumKind::kSha256 : ChecksumKind::kGitBlob;
  const std::string etag = '"' + checksum(kind, std::as_bytes(std::span(bytes))) + '"';
  if (request.target.starts_with("/api/resolve-cache/")) return file_reply(request, bytes, etag);

  Reply reply{.status = large ? 302 : 307,
              .headers = {{"X-Linked-ETag", etag}, {"Content-Length", "11"}},
              .body = "Redirecting"};
  reply.headers["Location"] = (large ? file_host_.url() + "/blobs/" : "/api/resolve-cache/") + name;
  if (large) reply.headers["X-Linked-Size"] = concat(bytes.size());
  if (direct_) reply = file_reply(request, bytes, etag);
  reply.headers["X-Repo-Commit"] = kFakeCommit;
  return reply;
}

ScopedEnvironment::~ScopedEnvironment() {
  for (const auto& [name, value] : original_) set_variable(name, value);
}

void ScopedEnvironment::set(const std::string& name, const std::string& value) {
  original_.emplace(name, environment_variable(name.c_str()).value_or(""));
  set_variable(name, value);
}

HubTest::HubTest() {
  for (const char* name :
       {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE",
        "HF_HUB_DOWNLOAD_TIMEOUT", "HARKEN_HOME", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
        "SSL_CERT_FILE", "SSL_CERT_DIR"}) {
    environment.set(name, "");
  }
  environment.set("no_proxy", "*");
  environment.set("HF_ENDPOINT", fake.hub().url());
  fake.put(kFile, weights);
}

void HubTest::place_by_hand(std::string_view name, const char* file, std::string_view bytes) const {
  std::filesystem::create_directories(folder_of(name));
  write_file(folder_of(name) / file, bytes);
}

void HubTest::answer_everything_with(int status) {
  fake.set_fault([status](const ReceivedRequest&, Reply& reply) { reply = {.status = status}; });
}

void HubTest::interrupt_download(size_t bytes, std::string_view name) {
  fake.set_body_fault([&](Reply& reply) {
    if (reply.status == 206) reply = {.status = 503};
    if (reply.body.size() > bytes) reply.body.resize(bytes);
  });
  fetch_error(ErrorCode::kNetwork, name);
  fake.set_fault({});
}

}  // namespace harken
