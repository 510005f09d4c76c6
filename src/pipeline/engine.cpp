#include "pipeline/engine.h"

#include "models/loading.h"

namespace harken {
namespace {

bool exists(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

}  // namespace

Engine::Engine(EngineOptions options, const Observer& observer)
    : options_(std::move(options)), store_(options_.store), device_(open_device(options_.device)) {
  const bool is_auto = options_.model == "auto";
  if (is_auto && !options_.timestamps) {
    fail(ErrorCode::kInvalidArgument,
         "timestamps are turned off only for a Whisper that was tuned without them. Name it.");
  }
  const Path model = is_auto ? Path() : locate_named(observer);
  // A faulty model is reported before anything is downloaded for it.
  if (!is_auto) load_named(model, observer);
  if (const std::optional<Path> path = locate_vad(model, observer)) {
    const Gguf file(*path);
    scheduler_.run_exclusively([&] {
      vad_.network = load_vad(*device_.ops, file);
      vad_.runner = vad_.network->make_runner(options_.runner);
    });
  }
  if (named_ != nullptr) announce(named_, "", observer);
}

void Engine::load_named(const Path& model, const Observer& observer) {
  try {
    named_ = &load(options_.model, model, observer);
  } catch (const Error& error) {
    const bool gpu_failed = device_.is_gpu && (error.code() == ErrorCode::kDevice ||
                                               error.code() == ErrorCode::kOutOfMemory);
    if (!gpu_failed || options_.device.backend != Backend::kAuto) throw;
    device_ = fall_back_to_cpu(options_.device, error.what());
    named_ = &load(options_.model, model, observer);
  }
}

Path Engine::locate_named(const Observer& observer) {
  Path path = path_from_utf8(options_.model);
  if (harken::exists(path)) return path;
  if (!is_model_name(options_.model)) {
    fail(ErrorCode::kFile, "cannot load ", in_quotes(path), ": there is no such file or folder, ",
         "and no model has that name. `harken models` lists the names.");
  }
  try {
    return fetch(options_.model, Need::kRequired, observer);
  } catch (const Error& error) {
    // OWNER/NAME may as well have been a mistyped path.
    if (error.code() != ErrorCode::kHubRefused || !path.has_parent_path()) throw;
    fail(error.code(), "there is no file or folder ", in_quotes(path), ", and the hub has no such ",
         "model for you: ", error.what());
  }
}

std::optional<Path> Engine::locate_vad(const Path& model, const Observer& observer) {
  if (options_.vad == "none") return std::nullopt;
  if (!options_.vad.empty()) return path_from_utf8(options_.vad);
  if (!model.empty()) {
    const Path beside = model.parent_path() / "fsmn-vad.gguf";
    const Path within = model / "fsmn-vad.gguf";
    if (is_folder(model) && harken::exists(within)) return within;
    if (harken::exists(beside)) return beside;
  }
  try {
    return fetch("fsmn-vad", Need::kOptional, observer);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kCancelled) throw;
    observer.log(LogLevel::kWarning,
                 "there is no VAD, so long audio is cut at its quietest points: ", error.what());
    return std::nullopt;
  }
}

Path Engine::fetch(const std::string& name, Need need, const Observer& observer) {
  // A run may want three models, and should not wait for a dead hub three times over.
  constexpr std::chrono::minutes kRespite(1);
  using Clock = std::chrono::steady_clock;
  if (const std::optional<Path> path = store_.find(name)) return *path;
  const Clock::time_point start = Clock::now();
  if (need == Need::kOptional && start < hub_unreachable_until_) {
    fail(ErrorCode::kNetwork, name, " was not downloaded, since the hub could not be reached just ",
         "before. `harken models pull ", name, "` tries again.");
  }
  try {
    return store_.fetch(name, need, observer);
  } catch (const Error& error) {
    const bool was_slow = Clock::now() - start > std::chrono::seconds(2);
    if (error.code() == ErrorCode::kNetwork && was_slow) {
      hub_unreachable_until_ = Clock::now() + kRespite;
    }
    throw;
  }
}

const LoadedModel* Engine::loaded_model(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = models_.find(name);
  return found == models_.end() ? nullptr : found->second.get();
}

const LoadedModel& Engine::model(const std::string& name, Need need, const Observer& observer) {
  if (const LoadedModel* model = loaded_model(name)) return *model;
  const std::lock_guard lock(loading_mutex_);
  if (const LoadedModel* model = loaded_model(name)) return *model;
  return load(name, fetch(name, need, observer), observer);
}

const LoadedModel& Engine::load(const std::string& name, const Path& path,
                                const Observer& observer) {
  const RecognizerLoader loader = prepare_recognizer(
      path, {options_.device.precision, options_.timestamps, store_.derived_file(path)}, observer);
  auto model = std::make_unique<LoadedModel>();
  model->name = name;
  scheduler_.run_exclusively([&] {
    std::unique_ptr<Recognizer> recognizer = loader(*device_.ops);
    model->runner = recognizer->make_runner(options_.runner);
    model->recognizer = std::move(recognizer);
  });
  const std::lock_guard lock(mutex_);
  return *(models_[name] = std::move(model));
}

void Engine::announce(const LoadedModel* model, const std::string& reason,
                      const Observer& observer) const {
  if (model != nullptr && model->announced.exchange(true)) return;
  observer.log(
      LogLevel::kInfo,
      model != nullptr ? model->name : "no speech was found, so no model ran; it was looked for",
      " on ", device_.ops->traits().name, reason.empty() ? "" : ", chosen because ", reason,
      device_.why_no_gpu.empty() ? "" : "; the GPU was not used: ", device_.why_no_gpu);
}

void Engine::warn_once(const std::string& key, const std::string& text, const Observer& observer) {
  std::unique_lock lock(mutex_);
  const bool is_new = warned_.insert(key).second;
  lock.unlock();
  if (is_new) observer.log(LogLevel::kWarning, text);
}

}  // namespace harken
