// The hub serves ENDPOINT/OWNER/NAME/resolve/REVISION/FILE. For a large file it redirects to
// another host, and gives the size and SHA-256 on that redirect, as X-Linked-Size and
// X-Linked-Etag; the other host's own ETag is no SHA-256. For a small file, either of those ETags
// is git's blob hash. Mirrors may add redirects, or answer directly.
#include "hub/repository.h"

#include <charconv>
#include <thread>

#include "base/checksum.h"
#include "base/error.h"
#include "hub/disk.h"

namespace harken {
namespace {

constexpr int kOk = 200;
constexpr int kPartialContent = 206;
constexpr int kUnauthorized = 401;
constexpr int kForbidden = 403;
constexpr int kNotFound = 404;
constexpr int kRangeNotSatisfiable = 416;
constexpr int kTooManyRequests = 429;
constexpr int kUnavailable = 503;

constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// Empty if the ETag is something else.
std::string checksum_in(std::string etag) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return is_hex(etag, kSha1Digits) || is_hex(etag, kSha256Digits) ? etag : "";
}

std::optional<uint64_t> number_in(const std::string& text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

bool is_redirect(int status) { return status / 100 == 3; }
bool carries_file(int status) { return status == kOk || status == kPartialContent; }

// The hub's own way to say so is `RateLimit: "resolvers";r=0;t=SECONDS`.
std::optional<uint64_t> seconds_to_wait(const HttpResponse& response) {
  if (response.status != kTooManyRequests && response.status != kUnavailable) return std::nullopt;
  std::string limit = response.header("ratelimit");
  std::erase(limit, ' ');
  constexpr std::string_view kUsedUp = ";r=0;t=";
  const size_t at = limit.find(kUsedUp);
  if (at == std::string::npos) return number_in(response.header("retry-after"));
  limit.erase(0, at + kUsedUp.size());
  return number_in(limit.substr(0, limit.find_first_of(";,")));
}

// The hub's own explanation, made safe to print.
std::string explanation(const HttpResponse& response) {
  constexpr size_t kLongest = 300;
  std::string text = response.header("x-error-message").substr(0, kLongest);
  std::erase_if(text, [](char c) { return c < ' ' || c > '~'; });
  return text.empty() ? "" : ", saying \"" + text + '"';
}

bool matches(const RemoteFile& file, const Path& part, const Repository::OnProgress& on_progress) {
  const MappedFile copy(part);
  if (file.bytes && copy.bytes().size() != *file.bytes) return false;
  if (file.checksum.empty()) return true;
  const auto kind =
      file.checksum.size() == kSha256Digits ? ChecksumKind::kSha256 : ChecksumKind::kGitBlob;
  return file.checksum == checksum(kind, copy.bytes(), [&](std::span<const std::byte> piece) {
           copy.evict(piece);
           on_progress(copy.bytes().size());
         });
}

}  // namespace

Repository::Repository(ModelSource source, const HubSettings& settings, const Observer& observer)
    : source_(std::move(source)), settings_(settings), observer_(observer), http_(settings) {}

// Asks again when a busy server says how soon to.
HttpResponse Repository::send(const HttpRequest& request) {
  using namespace std::chrono_literals;
  constexpr int kMostWaits = 5;
  constexpr uint64_t kLongestWaitSeconds = 300;  // the hub counts requests over five minutes
  for (int waits = 0;; ++waits) {
    HttpResponse response = http_.send(request);
    const std::optional<uint64_t> seconds = seconds_to_wait(response);
    if (!seconds || *seconds > kLongestWaitSeconds || waits == kMostWaits) return response;
    observer_.log(LogLevel::kInfo, "the server is busy, and asks to wait ", *seconds, " s");
    // A little longer, since its figure is rounded.
    const auto end = std::chrono::steady_clock::now() + *seconds * 1s + 250ms;
    while (std::chrono::steady_clock::now() < end) {
      request.on_tick();
      std::this_thread::sleep_for(50ms);
    }
  }
}

bool Repository::has(const std::string& name, const OnProgress& on_progress) {
  if (described_.contains(name)) return true;

  RemoteFile file{.name = name};
  std::string commit;
  const auto on_headers = [&](const HttpResponse& hop) {
    if (commit.empty()) commit = hop.header("x-repo-commit");
    if (file.checksum.empty()) file.checksum = checksum_in(hop.header("x-linked-etag"));
    file.bytes = number_in(hop.header("x-linked-size"));
    return !(file.bytes && is_redirect(hop.status));
  };
  const HttpResponse response =
      send({.url = settings_.endpoint + url_path(name), .on_headers = on_headers, .on_tick = [&] {
              on_progress(0);
            }});
  if (!response.failure.empty()) fail_for(name, response.failure);
  if (response.status == kNotFound) return false;
  if (response.status == kOk) {
    if (response.header("content-type").starts_with("text/html") && commit.empty()) {
      fail_for(name, "the answer is a web page, such as a network's sign-in page");
    }
    if (!file.bytes) file.bytes = number_in(response.header("content-length"));
    if (file.checksum.empty()) file.checksum = checksum_in(response.header("etag"));
  } else if (!file.bytes || !is_redirect(response.status)) {
    fail_for_status(name, response);
  }
  apply_pin(file);
  if (!file.bytes && file.checksum.empty()) {
    fail_for(name, "the server gives neither its size nor its checksum");
  }

  // A branch may move, and all files must come from one commit.
  if (!is_hex(source_.revision, kSha1Digits) && is_hex(commit, kSha1Digits)) {
    source_.revision = commit;
  }
  described_.emplace(name, std::move(file));
  return true;
}

const RemoteFile& Repository::describe(const std::string& name, const OnProgress& on_progress) {
  if (!has(name, on_progress)) fail_for_status(name, {.status = kNotFound});
  return described_.at(name);
}

void Repository::apply_pin(RemoteFile& file) const {
  if (file.name != source_.weights || source_.sha256.empty()) return;
  if (file.bytes && *file.bytes != source_.bytes) {
    fail_for(file.name, concat("it has ", *file.bytes,
                               " bytes, but the file that Harken knows has ", source_.bytes));
  }
  file.bytes = source_.bytes;
  file.checksum = source_.sha256;
}

Path Repository::download(const RemoteFile& file, const Path& folder,
                          const OnProgress& on_progress) {
  make_folders(folder);
  // With the checksum in its name, a part is never continued with another version of the file.
  Path part = folder / concat(file.name, ".", file.checksum.substr(0, 16), ".part");
  // Pieces that do not add up may have been damaged on disk, so they earn a fresh start.
  for (int attempt = 0; attempt < 2; ++attempt) {
    const bool pieced_together = receive(file, part, on_progress);
    if (matches(file, part, on_progress)) return part;
    delete_path(part);
    if (!pieced_together) break;
  }
  fail_for(file.name, file.checksum.empty()
                          ? "what arrived is not of the announced size"
                          : "what arrived does not have the checksum " + file.checksum);
}

// Asks again for as long as each request gets further than any before it. Returns whether the
// result holds bytes from before the last request.
bool Repository::receive(const RemoteFile& file, const Path& part, const OnProgress& on_progress) {
  // Only a checksum can tell that pieces belong together.
  const bool can_resume = !file.checksum.empty();
  uint64_t furthest = can_resume ? file_bytes(part) : 0;
  if (furthest > 0 && file.bytes && furthest >= *file.bytes) return true;

  while (true) {
    const uint64_t first_byte = can_resume ? furthest : 0;
    const HttpResponse response = request_rest(file, part, first_byte, on_progress);
    if (response.status == kRangeNotSatisfiable && first_byte > 0) return true;
    if (response.failure.empty() && !carries_file(response.status)) {
      fail_for_status(file.name, response);
    }
    const uint64_t bytes = file_bytes(part);
    if (carries_file(response.status) &&
        (file.bytes ? bytes >= *file.bytes : response.failure.empty())) {
      return response.status == kPartialContent;
    }
    if (bytes <= furthest) {
      fail_for(file.name, response.failure.empty() ? "it ended early" : response.failure);
    }
    furthest = bytes;
  }
}

HttpResponse Repository::request_rest(const RemoteFile& file, const Path& part, uint64_t first_byte,
                                      const OnProgress& on_progress) {
  std::optional<GrowingFile> output;
  uint64_t bytes = first_byte;
  const auto on_headers = [&](const HttpResponse& hop) {
    if (carries_file(hop.status) && !output) {
      if (hop.status == kOk) bytes = 0;  // the server ignores ranges
      output.emplace(part, bytes == 0 ? "wb" : "ab");
    }
    return true;
  };
  const auto on_body = [&](std::string_view piece) {
    if (!output) return false;  // an error page
    output->write(piece);
    bytes += piece.size();
    return !file.bytes || bytes <= *file.bytes;
  };
  const auto on_tick = [&] { on_progress(bytes); };
  HttpResponse response =
      send({settings_.endpoint + url_path(file.name), first_byte, on_headers, on_body, on_tick});
  if (output) output->sync();
  return response;
}

std::string Repository::url_path(const std::string& name) const {
  return concat("/", source_.repository, "/resolve/", source_.revision, "/", name);
}

void Repository::fail_for(const std::string& name, const std::string& reason, int status) const {
  const bool refused = status == kUnauthorized || status == kForbidden || status == kNotFound;
  fail(refused ? ErrorCode::kHubRefused : ErrorCode::kNetwork, "cannot download ",
       settings_.public_endpoint(), url_path(name), ": ", reason);
}

void Repository::fail_for_status(const std::string& name, const HttpResponse& response) const {
  const int status = response.status;
  // To hide private repositories, the hub answers 401 for those that do not exist.
  const char* meaning =
      status == kUnauthorized ? " (no such repository, or it needs a valid HF_TOKEN)"
      : status == kForbidden
          ? " (access denied; a gated model needs HF_TOKEN and its terms accepted)"
      : status == kNotFound ? " (no such repository or file)"
                            : "";
  fail_for(name, concat("the server answered ", status, meaning, explanation(response)), status);
}

}  // namespace harken
