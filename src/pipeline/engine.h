// The models that have been loaded, with their devices and scheduler. Threads may share it.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "hub/model_store.h"
#include "pipeline/placement.h"
#include "pipeline/speech_finder.h"

namespace harken {

// The longest that a waiting call goes without a report, which is its chance to cancel.
inline constexpr std::chrono::milliseconds kProgressInterval(50);

struct EngineOptions {
  std::string model = "auto";  // or a name, a file or a folder
  std::string vad;             // a file, "none", or empty for the usual one
  Path store;
  DeviceOptions device;
  RunnerOptions runner;
  bool timestamps = true;
  bool warns_of_unused_card = true;
};

struct LoadedModel {
  std::string name;
  Abilities abilities;
  std::unique_ptr<PlacedModel> runner;
  mutable std::atomic<bool> announced = false;
};

class Engine {
 public:
  // Downloads and loads the VAD and the named model. Under "auto", models come when first needed.
  Engine(EngineOptions options, const Observer& observer);

  // Where the next model will be loaded.
  std::shared_ptr<const Device> device() const { return devices_.current(); }
  // Threads that may decode audio, beside the caller's.
  int decoding_helpers() const { return decoding_helpers_; }
  // How many inputs are worth having open. Each holds sound, so only a GPU's batches justify many.
  int concurrency() const { return device()->is_gpu() ? 256 : 8; }
  // Of all calls together. They share the helpers and the memory for sound in flight.
  std::atomic<int>& open_jobs() { return open_jobs_; }
  const ModelStore& store() const { return store_; }
  Scheduler& scheduler() { return scheduler_; }
  const LoadedVad* vad() const { return vad_runner_ ? &vad_ : nullptr; }
  // Null under "auto".
  const LoadedModel* named_model() const { return named_; }

  // One of the store's models, downloaded if need be. Only those who want it too wait for that.
  const LoadedModel& model(const std::string& name, Need need, const Observer& observer);
  const LoadedModel* loaded_model(const std::string& name);

  // Logs the one line that names the model and the device, the first time that it is used.
  // `model` is null if there was no speech to choose one by.
  void announce(const LoadedModel* model, const std::string& reason,
                const Observer& observer) const;

  // Logs a warning for each model that has had to leave its card since the last call.
  void announce_moves(const Observer& observer);

  // Logs a warning unless one with this key has been logged.
  void warn_once(const std::string& key, const std::string& text, const Observer& observer);

 private:
  void load_vad_from(const Path& path);
  Path locate_named(const Observer& observer);
  std::optional<Path> locate_vad(const Path& model, const Observer& observer);
  Path fetch(const std::string& name, Need need, const Observer& observer);
  const LoadedModel& load(const std::string& name, const Path& path, const Observer& observer);

  const EngineOptions options_;
  const ModelStore store_;
  DeviceChain devices_;
  std::unique_ptr<PlacedModel> vad_runner_;
  LoadedVad vad_;
  const LoadedModel* named_ = nullptr;
  int decoding_helpers_ = 0;
  std::atomic<int> open_jobs_ = 0;

  std::mutex mutex_;  // for the members down to the gap
  std::map<std::string, std::unique_ptr<LoadedModel>> models_;
  std::set<std::string> on_the_way_;  // some thread is fetching or loading each
  std::condition_variable arrival_;
  std::set<std::string> warned_;

  std::mutex loading_mutex_;  // a load takes every core, and as much memory again as its model
  std::atomic<std::chrono::steady_clock::time_point> hub_unreachable_until_ = {};

  Scheduler scheduler_;  // last, so that it stops before what it runs is freed
};

}  // namespace harken
