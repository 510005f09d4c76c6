#include <chrono>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "harken/system.h"

namespace harken::app {
namespace {

std::mutex gate;  // closed by the interruption, so that a stream of writers cannot outlast it
std::shared_mutex writers;

std::mutex stop_mutex;
std::function<void()> graceful_stop;
std::chrono::steady_clock::time_point deaf_until;

}  // namespace

Uninterrupted::Uninterrupted() {
  const std::lock_guard lock(gate);
  writers.lock_shared();
}

Uninterrupted::~Uninterrupted() { writers.unlock_shared(); }

GracefulStop::GracefulStop(std::function<void()> stop) {
  const std::lock_guard lock(stop_mutex);
  graceful_stop = std::move(stop);
}

GracefulStop::~GracefulStop() {
  const std::lock_guard lock(stop_mutex);
  graceful_stop = nullptr;
}

bool stop_gracefully() {
  const std::lock_guard lock(stop_mutex);
  const auto now = std::chrono::steady_clock::now();
  if (!graceful_stop) return now < deaf_until;
  deaf_until = now + std::chrono::milliseconds(300);  // `timeout`, for one, sends its signal twice
  std::exchange(graceful_stop, nullptr)();
  return true;
}

void await_uninterrupted_work() {
  gate.lock();
  writers.lock();
}

}  // namespace harken::app
