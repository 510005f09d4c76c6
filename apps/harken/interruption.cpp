#include <mutex>
#include <shared_mutex>

#include "harken/system.h"

namespace harken::app {
namespace {

std::mutex gate;  // closed by the interruption, so that a stream of writers cannot outlast it
std::shared_mutex writers;

}  // namespace

Uninterrupted::Uninterrupted() {
  const std::lock_guard lock(gate);
  writers.lock_shared();
}

Uninterrupted::~Uninterrupted() { writers.unlock_shared(); }

void await_uninterrupted_work() {
  gate.lock();
  writers.lock();
}

}  // namespace harken::app
