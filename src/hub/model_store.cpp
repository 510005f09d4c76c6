// The store's layout:
//   models/NAME/     a model's files, and .partial/ while they download
//   derived/         disposable copies
//   failures/NAME/   recent failed downloads
//   locks/NAME       held by whoever changes models/NAME
#include "hub/model_store.h"

#include <chrono>
#include <thread>

#include "base/checksum.h"
#include "base/temporaries.h"
#include "hub/catalogue.h"
#include "hub/disk.h"
#include "hub/failure_memory.h"
#include "hub/pull.h"
#include "hub/whisper_files.h"

namespace harken {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds kLockPollInterval{50};

Path path_variable(const char* name) {
  return path_from_utf8(environment_variable(name).value_or(""));
}

Path default_folder() {
  if (Path chosen = path_variable("HARKEN_HOME"); !chosen.empty()) return chosen;
#ifdef _WIN32
  return path_variable("LOCALAPPDATA") / "harken";
#else
  const Path cache = path_variable("XDG_CACHE_HOME");
  return (cache.is_absolute() ? cache : path_variable("HOME") / ".cache") / "harken";
#endif
}

ModelSource named_source(std::string_view name) {
  std::optional<ModelSource> source = model_source(name);
  if (!source) {
    fail(ErrorCode::kInvalidArgument, '"', name,
         "\" is not a model's name. Use one that `harken models` lists, or OWNER/NAME on the hub.");
  }
  return std::move(*source);
}

// The model's place under models/, failures/ or locks/.
Path place(const Path& store, const char* part, const ModelSource& source) {
  return (store / part / source.name).make_preferred();
}

// What a loader is given.
Path model_path(const Path& store, const ModelSource& source) {
  const Path folder = place(store, "models", source);
  return source.is_gguf() ? folder / source.weights : folder;
}

// The size of the model's files, or nothing unless all are there.
std::optional<uint64_t> installed_bytes(const Path& store, const ModelSource& source) {
  const Path path = model_path(store, source);
  if (source.is_gguf()) return is_file(path) ? std::optional(file_bytes(path)) : std::nullopt;
  const FileSet files{.has = [&](const std::string& name) { return is_file(path / name); },
                      .local_copy = [&](const std::string& name) { return path / name; }};
  try {
    uint64_t bytes = 0;
    for (const std::string& name : whisper_files(files)) bytes += file_bytes(path / name);
    return bytes;
  } catch (const Error&) {
    return std::nullopt;
  }
}

ModelListing listing_of(const Path& store, const ModelSource& source) {
  const std::optional<uint64_t> bytes = installed_bytes(store, source);
  return {source.name, source.description, source.licence, bytes.value_or(source.bytes),
          bytes ? std::optional(model_path(store, source)) : std::nullopt};
}

void wait_for(FileLock& lock, const std::string& name, const Observer& observer) {
  if (lock.try_lock()) return;
  observer.log(LogLevel::kInfo, "waiting for another download of ", name);
  while (!lock.try_lock()) {
    observer.report({Activity::kDownload, name, 0, 0});
    std::this_thread::sleep_for(kLockPollInterval);
  }
}

void download(const Path& store, const ModelSource& source, Need need, const Observer& observer) {
  FileLock lock(place(store, "locks", source));
  wait_for(lock, source.name, observer);
  // Whoever held the lock may have finished this download, or failed at it.
  if (installed_bytes(store, source)) return;

  const HubSettings settings = HubSettings::from_environment();
  const Path failures = place(store, "failures", source);
  const FailureMemory memory(failures, settings.public_endpoint());
  // Being told to stay offline says nothing about the hub.
  const bool use_memory = need == Need::kOptional && !settings.offline;
  if (const std::optional<Error> earlier = use_memory ? memory.recall() : std::nullopt) {
    fail(earlier->code(), earlier->what(), " (That was within the last day; `harken models pull ",
         source.name, "` tries again.)");
  }
  try {
    pull_model(source, place(store, "models", source), settings, observer);
  } catch (const Error& error) {
    if (!settings.offline) memory.remember(error);
    throw;
  }
  forget_failures(failures);
}

}  // namespace

bool is_model_name(std::string_view name) { return model_source(name).has_value(); }

ModelStore::ModelStore(Path folder)
    : folder_(absolute_path(folder.empty() ? default_folder() : std::move(folder))) {}

std::optional<Path> ModelStore::find(std::string_view name) const {
  const std::optional<ModelSource> source = model_source(name);
  return source ? listing_of(folder_, *source).path : std::nullopt;
}

Path ModelStore::fetch(std::string_view name, Need need, const Observer& observer) const {
  const ModelSource source = named_source(name);
  try {
    if (!installed_bytes(folder_, source)) download(folder_, source, need, observer);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kFile) throw;
    fail(error.code(), "cannot store ", source.name,
         " (HARKEN_HOME can name another folder for models): ", error.what());
  }
  return model_path(folder_, source);
}

bool ModelStore::was_refused(std::string_view name) const {
  const std::optional<Error> earlier =
      FailureMemory(place(folder_, "failures", named_source(name)),
                    HubSettings::from_environment().public_endpoint())
          .recall();
  return earlier && earlier->code() == ErrorCode::kHubRefused;
}

std::vector<ModelListing> ModelStore::list() const {
  std::vector<ModelListing> listings;
  for (const ModelSource& source : catalogue()) listings.push_back(listing_of(folder_, source));
  for (const Path& owner : folder_entries(folder_ / "models")) {
    for (const Path& model : folder_entries(owner)) {
      const std::string name = to_utf8(owner.filename()) + '/' + to_utf8(model.filename());
      const std::optional<ModelSource> source = model_source(name);
      if (!source || source->name != name) continue;
      if (ModelListing listing = listing_of(folder_, *source); listing.path) {
        listings.push_back(std::move(listing));
      }
    }
  }
  return listings;
}

void ModelStore::remove(std::string_view name) const {
  const ModelSource source = named_source(name);
  const Path folder = place(folder_, "models", source);
  const Path derived = derived_file(model_path(folder_, source));
  if (folder_entries(folder).empty() && !is_file(derived)) {
    fail(ErrorCode::kFile, "cannot remove ", source.name, ": there is nothing in ",
         in_quotes(folder));
  }
  FileLock lock(place(folder_, "locks", source));
  if (!lock.try_lock()) {
    fail(ErrorCode::kFile, "cannot remove ", source.name, " while it is being downloaded");
  }
  delete_path(derived);
  remove_abandoned_temporaries(derived.parent_path());
  delete_path(folder);
  forget_failures(place(folder_, "failures", source));
}

Path ModelStore::derived_file(const Path& source) const {
  // Every spelling of one model's path gives one name.
  std::error_code error;
  Path path = fs::weakly_canonical(absolute_path(source), error);
  if (error) path = absolute_path(source).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  const std::string name = to_utf8(path.filename());
  return folder_ / "derived" /
         concat(is_plain_name(name) ? name : "model", "-", fingerprint(to_utf8(path)), ".int8");
}

}  // namespace harken
