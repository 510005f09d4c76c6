#include "backends/cuda/device.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/numeric.h"

namespace harken::cuda {
namespace {

constexpr size_t kMostRecordings = 128;
constexpr size_t kArrivals = 1 << 18;  // of a lane
constexpr int kFirstDriverThatRecordsOverlap = 12030;

// An image keeps to its own architecture's limit on any card, so that a newer card can test it.
int shared_limit(int architecture) {
  if (architecture >= kFirstWithBf16) return 99 << 10;
  if (architecture >= kFirstWithMma) return 64 << 10;
  return (architecture >= 70 ? 96 : 48) << 10;
}

}  // namespace

Device::Device(const Driver& driver, const CardFacts& facts, const Code& code) : driver_(driver) {
  const int device = facts.handle;
  const int architecture = code.architecture;
  const auto attribute = [&](int which) { return card_attribute(driver, facts, which); };
  card_ = {facts.name,
           architecture,
           facts.multiprocessors,
           attribute(kDeviceClockKhz),
           std::min(attribute(kDeviceSharedPerBlock), shared_limit(architecture)),
           attribute(kDeviceSharedPerMultiprocessor),
           code.is_ptx};
  multiprocessors_ = facts.multiprocessors;
  overlaps_launches_ =
      architecture >= kFirstWithOverlap && driver.version >= kFirstDriverThatRecordsOverlap;
  if (overlaps_launches_) spreading_bytes_ = card_.shared_per_multiprocessor / 2 + 1024;

  Context context = nullptr;
  driver.check(driver.cuDevicePrimaryCtxRetain(&context, device), "open the card");
  context_ = {context, [this, device](Context) { driver_.cuDevicePrimaryCtxRelease(device); }};
  load_kernels(code.bytes);

  use_lane(0, 1);
  constexpr size_t kArrivalBytes = kLanes * kArrivals * sizeof(uint32_t);
  arrivals_ = allocate_plain(kArrivalBytes);
  call("clear memory", &Driver::cuMemsetD8Async, address_of(arrivals_.get()), uint8_t{0},
       kArrivalBytes, stream());
}

// Freeing waits on every lane's stream, so no stream may go before the last lane's memory has.
Device::~Device() {
  card_.is_shared = false;
  for (Lane& lane : lanes_) lane.scratch = {};
}

void Device::use_lane(int lane, int lanes) {
  Lane& wanted = lanes_.at(lane);
  if (!wanted.stream) {
    Stream stream = nullptr;
    call("create a stream", &Driver::cuStreamCreate, &stream, kStreamNonBlocking);
    wanted.stream = own(stream, &Driver::cuStreamDestroy);
  }
  if (card_.is_shared && lanes == 1) drain();  // or their work could outlast a failed batch
  lane_ = &wanted;
  card_.is_shared = lanes > 1;
  card_.multiprocessors = ceil_div(multiprocessors_, lanes);
  if (!card_.is_shared) retired_.clear();
}

void Device::drain() const {
  for (const Lane& lane : lanes_) {
    if (lane.stream) try_call(&Driver::cuStreamSynchronize, lane.stream.get());
  }
}

// The driver loads kernels lazily, so asking about each one also brings its errors forward to here.
void Device::load_kernels(const std::string& image) {
  Module module = nullptr;
  call("load the kernels", &Driver::cuModuleLoadData, &module, image.c_str());
  module_ = own(module, &Driver::cuModuleUnload);
  for (const char* name : kernel_names(card_.architecture, card_.runs_ptx)) {
    const std::string action = concat("load the kernel ", name);
    Function function = nullptr;
    int fixed = 0;
    call(action, &Driver::cuModuleGetFunction, &function, module, name);
    call(action, &Driver::cuFuncGetAttribute, &fixed, kFunctionStaticShared, function);
    const auto index = static_cast<int>(functions_.size());
    const int most = index >= kernel::layer_end.index
                         ? kEndSharedBytes
                         : std::max(card_.shared_per_block, spreading_bytes_);
    call(action, &Driver::cuFuncSetAttribute, function, kFunctionMostDynamicShared, most - fixed);
    functions_.push_back(function);
  }
}

size_t Device::free_memory() const {
  size_t free = 0;
  size_t total = 0;
  call("measure free memory", &Driver::cuMemGetInfo, &free, &total);
  return free;
}

Handle<void*> Device::allocate_plain(size_t bytes) {
  Address address = 0;
  const auto ask = [&] {
    return try_call(&Driver::cuMemAlloc, &address, std::max<size_t>(bytes, 1));
  };
  Result result = ask();
  if (result != kSuccess && !retired_.empty()) {
    retired_.clear();
    result = ask();
  }
  if (result != kSuccess) {
    driver_.check(result,
                  concat("allocate ", ceil_div<size_t>(bytes, 1 << 20), " MB on the ", card_.name));
  }
  return {reinterpret_cast<void*>(address), [this](void* memory) { release(memory); }};
}

// Freeing waits for every lane, which would make lanes that all need more memory run in turn.
void Device::release(void* memory) {
  Handle<void*> freed(memory, [this](void* unused) {
    drain();
    try_call(&Driver::cuMemFree, address_of(unused));
  });
  if (card_.is_shared) retired_.push_back(std::move(freed));
}

Buffer Device::allocate(size_t bytes) {
  Handle<void*> plain = allocate_plain(bytes);
  Buffer::deleter_type release = [this, free = plain.get_deleter()](void* memory) {
    recordings_.clear();
    free(memory);
  };
  return {plain.release(), std::move(release)};
}

void Device::wait() {
  call("finish its work", &Driver::cuStreamSynchronize, stream());
  has_recorded_ = false;
}

void* Device::scratch(Scratch purpose, size_t bytes) {
  Growing& slot = lane_->scratch[static_cast<size_t>(purpose)];
  const auto keep = [&] {
    if (open_recording_ == nullptr) return;
    auto& kept = open_recording_->scratch;
    if (std::ranges::find(kept, slot.memory) == kept.end()) kept.push_back(slot.memory);
  };
  if (bytes > slot.bytes) {
    keep();  // freeing waits for the stream, which may not be done while it records
    const size_t grown = std::max({bytes, slot.bytes + slot.bytes / 2, size_t{1} << 20});
    slot = {};
    slot = {allocate_plain(grown), grown};
  }
  keep();
  return slot.memory.get();
}

uint32_t* Device::arrivals(size_t count) const {
  if (count > kArrivals) {
    fail(ErrorCode::kDevice, "a decoder step has too many rows for the GPU; use a smaller batch");
  }
  return static_cast<uint32_t*>(arrivals_.get()) + (lane_ - lanes_.data()) * kArrivals;
}

void Device::launch(int kernel, const Launch& shape, const void* arguments) {
  if (shape.x == 0 || shape.y == 0 || shape.z == 0) return;
  const auto size = [](int value) { return static_cast<unsigned>(value); };
  // A block that starts early holds its multiprocessor idle, which another lane could have used.
  const bool conflicts =
      std::exchange(lane_->touched_caches, shape.touches_caches) && shape.touches_caches;
  const bool overlaps = overlaps_launches_ && !card_.is_shared && !conflicts;
  // Such blocks also crowd onto the first multiprocessors to come free. Keeping them apart took a
  // layer of 504 rows on an H100 from 44 to 39 microseconds.
  const bool spreads =
      overlaps && shape.spread && int64_t{shape.x} * shape.y * shape.z <= card_.multiprocessors;
  std::array<LaunchAttribute, 2> attributes = {};
  unsigned count = 0;
  if (overlaps) attributes[count++] = {kLaunchBeforePredecessorEnds, {1}};
  if (shape.cluster > 1) attributes[count++] = {kLaunchInClusters, {shape.cluster, 1, 1}};
  const LaunchConfig config = {{size(shape.x), size(shape.y), size(shape.z)},
                               {size(shape.threads), 1, 1},
                               size(std::max(shape.shared_bytes, spreads ? spreading_bytes_ : 0)),
                               stream(),
                               attributes.data(),
                               count};
  void* parameters[] = {const_cast<void*>(arguments)};
  const Result result = try_call(&Driver::cuLaunchKernelEx, &config, functions_.at(kernel),
                                 parameters, static_cast<void**>(nullptr));
  if (result != kSuccess) driver_.check(result, concat("launch ", kKernelNames[kernel]));
}

Device::Recording Device::record(const std::function<void()>& work) {
  Recording recording;
  Graph graph = nullptr;
  // The relaxed mode lets scratch memory grow meanwhile, and leaves other threads alone.
  call("start recording a graph", &Driver::cuStreamBeginCapture, stream(), kCaptureRelaxed);
  open_recording_ = &recording;
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  open_recording_ = nullptr;
  const Result ended = try_call(&Driver::cuStreamEndCapture, stream(), &graph);
  const Handle<Graph> owned = own(graph, &Driver::cuGraphDestroy);
  if (failure) std::rethrow_exception(failure);
  driver_.check(ended, "record a graph");

  GraphExec ready = nullptr;
  call("prepare a graph", &Driver::cuGraphInstantiateWithFlags, &ready, graph, uint64_t{0});
  recording.graph = own(ready, &Driver::cuGraphExecDestroy);
  return recording;
}

void Device::replay(const ReplayKey& key, const std::function<void()>& work) {
  if (open_recording_ != nullptr) return work();
  const RecordingKey whole_key = {key, lane_, card_.multiprocessors};
  const bool is_new = !recordings_.contains(whole_key);
  if (is_new && recordings_.size() == kMostRecordings) {
    recordings_.erase(std::ranges::min_element(
        recordings_, {}, [](const auto& entry) { return entry.second.last_use; }));
  }
  Recording& recording = recordings_[whole_key];
  recording.last_use = ++replays_;
  if (!recording.graph) {
    // Recording takes twice as long as launching, and the card gets nothing to do meanwhile. So
    // work must come twice to be recorded, and lanes take turns.
    if (is_new || (card_.is_shared && has_recorded_)) return work();
    recording = record(work);
    recording.last_use = replays_;
    has_recorded_ = true;
  }
  call("launch a graph", &Driver::cuGraphLaunch, recording.graph.get(), stream());
}

}  // namespace harken::cuda
