// One repository on the hub: asking about its files, and downloading them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/files.h"
#include "base/observer.h"
#include "hub/catalogue.h"
#include "hub/http.h"

namespace harken {

struct RemoteFile {
  std::string name;
  std::optional<uint64_t> bytes;  // a mirror may leave out either this
  std::string checksum;           // or this: SHA-256 or git's blob hash, told apart by length
};

// Methods throw kHubRefused or kNetwork, naming the file's URL.
class Repository {
 public:
  // Called often, with the bytes of the current file that are on disk. It may throw to stop.
  using OnProgress = std::function<void(uint64_t)>;

  Repository(ModelSource source, const HubSettings& settings, const Observer& observer);

  // False if the hub says that there is no such file.
  bool has(const std::string& name, const OnProgress& on_progress);
  const RemoteFile& describe(const std::string& name, const OnProgress& on_progress);

  // Returns a whole, checked copy in `folder`, continuing what an earlier call left there.
  Path download(const RemoteFile& file, const Path& folder, const OnProgress& on_progress);

 private:
  HttpResponse send(const HttpRequest& request);
  bool receive(const RemoteFile& file, const Path& part, const OnProgress& on_progress);
  HttpResponse request_rest(const RemoteFile& file, const Path& part, uint64_t first_byte,
                            const OnProgress& on_progress);
  void apply_pin(RemoteFile& file) const;

  std::string url_path(const std::string& name) const;
  [[noreturn]] void fail_for(const std::string& name, const std::string& reason,
                             int status = 0) const;
  [[noreturn]] void fail_for_status(const std::string& name, const HttpResponse& response) const;

  ModelSource source_;
  HubSettings settings_;
  const Observer& observer_;
  HttpClient http_;
  std::map<std::string, RemoteFile> described_;
};

}  // namespace harken
