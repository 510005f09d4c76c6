// One card: its context, kernels and memory, and the streams that work runs on.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "backends/cuda/card.h"
#include "backends/cuda/card_facts.h"
#include "backends/ops.h"

namespace harken::cuda {

// Owns one of the driver's objects.
template <class Pointer>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, std::function<void(Pointer)>>;

inline Address address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

class Device {
 public:
  // Throws if the card cannot load `code`.
  Device(const Driver& driver, const CardFacts& facts, const Code& code);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  static constexpr int kLanes = 4;

  // With this lane's share of the multiprocessors.
  const Card& card() const { return card_; }
  const Driver& driver() const { return driver_; }
  Stream stream() const { return lane_->stream.get(); }
  // As Ops::use_lane().
  void use_lane(int lane, int lanes);

  // Calls the driver with this card's context current on the calling thread, and checks the result.
  template <class Function, class... Arguments>
  void call(std::string_view action, Function Driver::*function, Arguments... arguments) const {
    driver_.check(try_call(function, arguments...), action);
  }

  // Takes charge of an object that the driver made.
  template <class Pointer>
  Handle<Pointer> own(Pointer object, Result (*Driver::*destroy)(Pointer)) const {
    return {object, [this, destroy](Pointer owned) { try_call(destroy, owned); }};
  }

  size_t free_memory() const;
  Buffer allocate(size_t bytes);
  void wait();
  // For destructors, which cannot report a failure.
  void drain() const;

  // Memory for the span of one operation. A recording keeps alive what it was given.
  enum class Scratch { kRows, kResults };
  void* scratch(Scratch purpose, size_t bytes);
  template <class T>
  T* results(size_t count) {
    return static_cast<T*>(scratch(Scratch::kResults, count * sizeof(T)));
  }
  // Counters that are zero between launches.
  uint32_t* arrivals(size_t count) const;

  // An empty grid launches nothing.
  template <class Arguments>
  void launch(Kernel<Arguments> kernel, const Launch& shape,
              const std::type_identity_t<Arguments>& arguments) {
    launch(kernel.index, shape, &arguments);
  }

  void replay(const ReplayKey& key, const std::function<void()>& work);

 private:
  struct Recording {
    std::vector<std::shared_ptr<void>> scratch;
    Handle<GraphExec> graph;  // null until the work has come again
    uint64_t last_use = 0;
  };
  struct Growing {
    std::shared_ptr<void> memory;
    size_t bytes = 0;
  };
  struct Lane {
    Handle<Stream> stream;
    std::array<Growing, 2> scratch;
    bool touched_caches = false;  // in its latest launch
  };
  using RecordingKey = std::tuple<ReplayKey, const Lane*, int>;  // and the lane's multiprocessors

  // The caller's own context, if it has one, is current again afterwards.
  template <class Function, class... Arguments>
  Result try_call(Function Driver::*function, Arguments... arguments) const {
    Result result = driver_.cuCtxPushCurrent(context_.get());
    if (result != kSuccess) return result;
    result = (driver_.*function)(arguments...);
    Context popped = nullptr;
    driver_.cuCtxPopCurrent(&popped);
    return result;
  }

  void load_kernels(const std::string& image);

  Handle<void*> allocate_plain(size_t bytes);
  void release(void* memory);
  void launch(int kernel, const Launch& shape, const void* arguments);
  Recording record(const std::function<void()>& work);

  const Driver driver_;
  Card card_;
  int multiprocessors_ = 0;
  bool overlaps_launches_ = false;
  int spreading_bytes_ = 0;  // of shared memory, too many for two blocks to share a multiprocessor
  Handle<Context> context_;
  Handle<Module> module_;
  std::vector<Function> functions_;
  std::array<Lane, kLanes> lanes_;
  Lane* lane_ = lanes_.data();

  Handle<void*> arrivals_;
  std::map<RecordingKey, Recording> recordings_;
  Recording* open_recording_ = nullptr;
  uint64_t replays_ = 0;
  bool has_recorded_ = false;           // since the last wait()
  std::vector<Handle<void*>> retired_;  // to be freed once lanes no longer share the card
};

}  // namespace harken::cuda
