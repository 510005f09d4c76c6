// Where models run. One whose card fails it, at loading or in the middle of its work, moves on to
// the next device that the options allow, and its tasks start again there.
#pragma once

#include <atomic>
#include <deque>
#include <future>
#include <memory>
#include <mutex>

#include "backends/device_choice.h"
#include "base/error.h"
#include "models/runner.h"

namespace harken {

// Threads may share it. A device stays open for as long as a model is on it.
class DeviceChain {
 public:
  // Opens the first device in the background, since a GPU's context takes tenths of a second.
  explicit DeviceChain(DeviceOptions options);

  // The one for new models. Throws as open_device() does.
  std::shared_ptr<Device> current() const;
  // Null if the options allow no other.
  std::shared_ptr<Device> after(const Device& failed, const std::string& reason);

 private:
  const DeviceOptions options_;
  mutable std::mutex mutex_;
  mutable std::future<Device> opening_;
  mutable std::exception_ptr failure_;
  mutable std::shared_ptr<Device> current_;
};

// It is made, like any runner's work, on the thread that drives the devices.
class PlacedModel final : public Runner {
 public:
  using Loader = std::function<std::unique_ptr<Model>(Ops&)>;

  PlacedModel(DeviceChain& devices, Loader load, RunnerOptions options);

  // It is replaced by a move, so only the driving thread may look at it.
  const Model& model() const { return *place_->model; }

  // Any thread may call these three.
  size_t appetite() const override { return appetite_; }
  std::shared_ptr<const Device> device() const;
  // Whether it has moved since the last call.
  bool take_news_of_move() const { return has_moved_.exchange(false); }

  bool admit(Task& task) override;
  std::vector<Task*> step() override;
  void cancel(Task& task) override;

 private:
  struct Place {
    std::shared_ptr<Device> device;
    std::unique_ptr<Model> model;
    std::unique_ptr<Runner> runner;
  };

  void settle(std::shared_ptr<Device> device);
  // For a catch block: rethrows unless `error` is the card's fault and there is another device.
  std::shared_ptr<Device> successor(const Device& device, const Error& error);
  void restart_after(const Error& error);

  DeviceChain& devices_;
  const Loader load_;
  const RunnerOptions options_;
  mutable std::mutex mutex_;  // for replacing the place
  std::unique_ptr<Place> place_;
  std::atomic<size_t> appetite_ = 0;
  mutable std::atomic<bool> has_moved_ = false;
  std::vector<Task*> running_;
  std::deque<Task*> waiting_;  // admitted before a move, and not yet taken by the new runner
};

}  // namespace harken
