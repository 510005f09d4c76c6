#include "pipeline/engine.h"

#include <algorithm>
#include <utility>

#include "base/host.h"
#include "models/loading.h"

namespace harken {
namespace {

// One core decodes MP3 about as fast as eight run SenseVoice, and a GPU outruns a dozen.
int count_helpers(const Device& device, int threads) {
  const int cores = threads > 0 ? threads : usable_cores();
  return device.is_gpu() ? std::min(cores - 1, 12) : cores / 8;
}

}  // namespace

Engine::Engine(EngineOptions options, const Observer& observer)
    : options_(std::move(options)), store_(options_.store), devices_(options_.device) {
  const bool is_auto = options_.model == "auto";
  if (is_auto && !options_.timestamps) {
    fail(ErrorCode::kInvalidArgument,
         "timestamps are turned off only for a Whisper that was tuned without them. Name it.");
  }
  const Path model = is_auto ? Path() : locate_named(observer);
  // A faulty model is reported before anything is downloaded for it.
  if (!is_auto) named_ = &load(options_.model, model, observer);
  decoding_helpers_ = count_helpers(*devices_.current(), options_.device.threads);
  if (const std::optional<Path> path = locate_vad(model, observer)) load_vad_from(*path);
  if (named_ != nullptr) announce(named_, "", observer);
  announce_moves(observer);
}

void Engine::load_vad_from(const Path& path) {
  scheduler_.run_exclusively([&] {
    vad_runner_ = std::make_unique<PlacedModel>(
        devices_, [path](Ops& ops) { return load_vad(ops, Gguf(path)); }, options_.runner);
    vad_ = {static_cast<const Vad&>(vad_runner_->model()), *vad_runner_};
  });
}

Path Engine::locate_named(const Observer& observer) {
  Path path = path_from_utf8(options_.model);
  if (path_exists(path)) return path;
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
    if (is_folder(model) && path_exists(within)) return within;
    if (path_exists(beside)) return beside;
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
  devices_.current();  // if the device cannot be had, nothing is downloaded for it
  const Clock::time_point start = Clock::now();
  if (need == Need::kOptional && start < hub_unreachable_until_.load()) {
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
  std::unique_lock lock(mutex_);
  while (!arrival_.wait_for(lock, kProgressInterval, [&] { return !on_the_way_.contains(name); })) {
    lock.unlock();
    if (!store_.find(name)) observer.report({Activity::kDownload, name, 0, 0});
    lock.lock();
  }
  if (const auto found = models_.find(name); found != models_.end()) return *found->second;

  on_the_way_.insert(name);
  lock.unlock();
  std::exception_ptr failure;
  try {
    load(name, fetch(name, need, observer), observer);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  on_the_way_.erase(name);
  arrival_.notify_all();
  if (failure) std::rethrow_exception(failure);
  return *models_.at(name);
}

const LoadedModel& Engine::load(const std::string& name, const Path& path,
                                const Observer& observer) {
  const std::lock_guard loading(loading_mutex_);
  const LoadOptions options = {.precision = options_.device.precision,
                               .timestamps = options_.timestamps,
                               .int8_copy = store_.derived_file(path),
                               .threads = options_.device.threads};
  // What was prepared may be as large as the model, so it is not kept for the sake of a move.
  PlacedModel::Loader loader =
      [path, options, prepared = prepare_recognizer(path, options, observer)](Ops& ops) mutable {
        return (prepared ? std::exchange(prepared, nullptr)
                         : prepare_recognizer(path, options, {}))(ops);
      };
  auto model = std::make_unique<LoadedModel>();
  model->name = name;
  scheduler_.run_exclusively([&] {
    model->runner = std::make_unique<PlacedModel>(devices_, std::move(loader), options_.runner);
    model->abilities = static_cast<const Recognizer&>(model->runner->model()).abilities();
  });
  const std::lock_guard lock(mutex_);
  return *(models_[name] = std::move(model));
}

void Engine::announce(const LoadedModel* model, const std::string& reason,
                      const Observer& observer) const {
  if (model != nullptr && model->announced.exchange(true)) return;
  if (model != nullptr) model->runner->take_news_of_move();  // which this line tells
  const std::shared_ptr<const Device> used = model != nullptr ? model->runner->device() : device();
  observer.log(
      used->is_second_best() && options_.warns_of_unused_card ? LogLevel::kWarning
                                                              : LogLevel::kInfo,
      model != nullptr ? model->name : "no speech was found, so no model ran; it was looked for",
      " on ", used->name(), reason.empty() ? "" : ", chosen because ", reason, used->why());
}

void Engine::announce_moves(const Observer& observer) {
  std::vector<std::string> news;
  const auto ask = [&](const std::string& name, const PlacedModel& model) {
    if (!model.take_news_of_move()) return;
    const std::shared_ptr<const Device> used = model.device();
    news.push_back(concat(name, " has moved to ", used->name(), used->why()));
  };
  if (vad_runner_) ask("the VAD", *vad_runner_);
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, model] : models_) ask(name, *model->runner);
  }
  for (const std::string& line : news) observer.log(LogLevel::kWarning, line);
}

void Engine::warn_once(const std::string& key, const std::string& text, const Observer& observer) {
  std::unique_lock lock(mutex_);
  const bool is_new = warned_.insert(key).second;
  lock.unlock();
  if (is_new) observer.log(LogLevel::kWarning, text);
}

}  // namespace harken
