#include "pipeline/placement.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace harken {

DeviceChain::DeviceChain(DeviceOptions options)
    : options_(std::move(options)),
      opening_(std::async(std::launch::async, open_device, options_)) {}

std::shared_ptr<Device> DeviceChain::current() const {
  const std::lock_guard lock(mutex_);
  try {
    if (opening_.valid()) current_ = std::make_shared<Device>(opening_.get());
  } catch (...) {
    failure_ = std::current_exception();
  }
  if (failure_) std::rethrow_exception(failure_);
  return current_;
}

std::shared_ptr<Device> DeviceChain::after(const Device& failed, const std::string& reason) {
  const std::lock_guard lock(mutex_);
  if (current_.get() != &failed) return current_;  // another model has led the way
  std::optional<Device> next = open_device_after(failed, reason, options_);
  return next ? current_ = std::make_shared<Device>(std::move(*next)) : nullptr;
}

PlacedModel::PlacedModel(DeviceChain& devices, Loader load, RunnerOptions options)
    : devices_(devices), load_(std::move(load)), options_(std::move(options)) {
  settle(devices_.current());
}

std::shared_ptr<const Device> PlacedModel::device() const {
  const std::lock_guard lock(mutex_);
  return place_->device;
}

// The old place stays usable unless a new one is ready.
void PlacedModel::settle(std::shared_ptr<Device> device) {
  for (bool is_move = place_ != nullptr;; is_move = true) {
    try {
      auto place = std::make_unique<Place>(Place{device, load_(*device->ops)});
      place->runner = place->model->make_runner(options_);
      appetite_ = place->runner->appetite();
      const std::lock_guard lock(mutex_);
      place_.swap(place);
      has_moved_ = is_move;
      return;
    } catch (const Error& error) {
      device = successor(*device, error);
    }
  }
}

std::shared_ptr<Device> PlacedModel::successor(const Device& device, const Error& error) {
  const bool is_cards_fault = device.is_gpu() && (error.code() == ErrorCode::kDevice ||
                                                  error.code() == ErrorCode::kOutOfMemory);
  std::shared_ptr<Device> next = is_cards_fault ? devices_.after(device, error.what()) : nullptr;
  if (!next) throw;
  return next;
}

void PlacedModel::restart_after(const Error& error) {
  settle(successor(*place_->device, error));
  for (Task* task : running_) *task = {task->samples, task->request};
  waiting_.insert(waiting_.begin(), running_.begin(), running_.end());
  running_.clear();
}

bool PlacedModel::admit(Task& task) {
  if (!waiting_.empty() || !place_->runner->admit(task)) return false;
  running_.push_back(&task);
  return true;
}

std::vector<Task*> PlacedModel::step() {
  try {
    for (; !waiting_.empty() && place_->runner->admit(*waiting_.front()); waiting_.pop_front()) {
      running_.push_back(waiting_.front());
    }
    std::vector<Task*> finished = place_->runner->step();
    std::ranges::sort(finished);
    std::erase_if(running_, [&](Task* task) { return std::ranges::binary_search(finished, task); });
    return finished;
  } catch (const Error& error) {
    restart_after(error);
    return {};
  }
}

void PlacedModel::cancel(Task& task) {
  std::erase(waiting_, &task);
  if (std::erase(running_, &task) > 0) place_->runner->cancel(task);
}

}  // namespace harken
