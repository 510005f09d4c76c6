#include "block.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(...)
#define ASAN_UNPOISON_MEMORY_REGION(...)
#endif

// Saves this stack in *from and resumes `to`. swapcontext() would make a system call each time.
// Its calling convention is Linux's on Windows too.
extern "C" [[gnu::sysv_abi]] void harken_switch_stack(void** from, void* to);
asm(R"(
.text
harken_switch_stack:
  .irp name, rbp, rbx, r12, r13, r14, r15
  push %\name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  pop %\name
  .endr
  pop %rax
  jmp *%rax
)");

namespace harken::emulator {

Index threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr unsigned kMostThreads = 1024;
constexpr unsigned kMostBlocks = 8;
constexpr size_t kStackWords =
    8192 + 8 * 5;  // not a power of two, or stacks would share cache sets
constexpr uint8_t kPoison = 0xFF;

enum class State { kAtWarp, kAtBlock, kAtCondition, kDone };

struct Copy {
  void* to;
  const void* from;
  size_t group;
};

struct Fiber {
  void* stack_top = nullptr;
  State state = State::kDone;
  bool awaited = false;
  unsigned meetings = 0;
  const std::function<bool()>* condition = nullptr;
  std::vector<Copy> copies;
  size_t groups = 0;
  alignas(16) void* stack[kStackWords];
};

struct Block {
  std::unique_ptr<Fiber[]> fibers;
  std::array<int, 16> arrivals;  // at each barrier, since the block began
  int votes;
  int counted_votes;
  alignas(128) uint8_t shared[kMostShared + 4096];

  std::span<Fiber> threads() const { return {fibers.get(), blockDim.x}; }
  bool has(State state) const { return std::ranges::count(threads(), state, &Fiber::state) > 0; }
};
constexpr size_t kGuard = sizeof(Block::shared) - kMostShared;

Block all_blocks[kMostBlocks];
std::span<Block> cluster;
Block* block = nullptr;
size_t cluster_arrivals = 0;
void* scheduler = nullptr;
const std::function<void()>* body = nullptr;
alignas(16) uint8_t spaces[2][kLanes * kMostExchanged];

Fiber& current() { return block->fibers[threadIdx.x]; }

void pause(State state) {
  current().state = state;
  harken_switch_stack(&current().stack_top, scheduler);
}

[[gnu::sysv_abi]] void enter() {
  (*body)();
  pause(State::kDone);
}

void prepare(Fiber& fiber) {
  void** top = fiber.stack + kStackWords - 2;
  *top = reinterpret_cast<void*>(enter);
  fiber.stack_top = top - 6;
  fiber.state = State::kAtWarp;
  fiber.awaited = false;
  fiber.meetings = 0;
  fiber.copies.clear();
}

// Until the warp ends, or waits for others.
void run_warp(unsigned first, bool backwards) {
  for (;;) {
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      threadIdx.x = first + (backwards ? kLanes - 1 - lane : lane);
      if (current().state != State::kDone) harken_switch_stack(&scheduler, current().stack_top);
    }
    const auto count = [&](State state) {
      return std::ranges::count(block->threads().subspan(first, kLanes), state, &Fiber::state);
    };
    if (count(State::kAtWarp) % kLanes != 0 || count(State::kAtCondition) % kLanes != 0) {
      throw std::runtime_error("only part of a warp reached a warp operation");
    }
    if (count(State::kAtWarp) == 0) return;
  }
}

// Runs each of the block's warps that can go on, and returns whether there was one.
bool run_warps() {
  if (!block->has(State::kAtWarp) && !block->has(State::kAtCondition)) {
    block->counted_votes = std::exchange(block->votes, 0);
    for (Fiber& fiber : block->threads()) {
      if (fiber.state == State::kAtBlock) fiber.state = State::kAtWarp;
    }
  }
  // Blocks take turns at running their threads forwards and backwards.
  const bool backwards = (blockIdx.x + blockIdx.y + blockIdx.z) % 2 != 0;
  bool ran = false;
  for (unsigned warp = 0; warp < blockDim.x; warp += kLanes) {
    const unsigned first = backwards ? blockDim.x - kLanes - warp : warp;
    const std::span<Fiber> lanes = block->threads().subspan(first, kLanes);
    const bool is_ready = lanes[0].state == State::kAtCondition
                              ? (*lanes[0].condition)()
                              : std::ranges::count(lanes, State::kAtWarp, &Fiber::state) > 0;
    if (is_ready) run_warp(first, backwards), ran = true;
  }
  return ran;
}

void begin(Block& next, unsigned shared_bytes) {
  if (!next.fibers) next.fibers = std::make_unique_for_overwrite<Fiber[]>(kMostThreads);
  std::memset(next.shared, kPoison, shared_bytes + kGuard);
  ASAN_POISON_MEMORY_REGION(next.shared + shared_bytes, sizeof next.shared - shared_bytes);
  std::ranges::for_each(next.threads(), prepare);
  next.arrivals = {};
}

void check(Block& ended, unsigned shared_bytes) {
  if (ended.has(State::kAtCondition)) throw std::runtime_error("a warp would wait for ever");
  const uint8_t* const guard = ended.shared + shared_bytes;
  if (std::count(guard, guard + kGuard, kPoison) != kGuard) {
    throw std::runtime_error("the block wrote past its shared memory");
  }
  if (!std::ranges::all_of(ended.threads(), &Fiber::awaited)) {
    throw std::runtime_error("a thread did not call await_inputs()");
  }
}

}  // namespace

void run_cluster(unsigned blocks, unsigned shared_bytes, const std::function<void()>& thread) {
  if (blockDim.x > kMostThreads || blockDim.x % kLanes != 0 || blocks > kMostBlocks ||
      gridDim.x % blocks != 0) {
    throw std::runtime_error("the block has a wrong number of threads, or its cluster of blocks");
  }
  cluster = std::span(all_blocks).first(blocks);
  cluster_arrivals = 0;
  body = &thread;
  ASAN_UNPOISON_MEMORY_REGION(all_blocks, sizeof all_blocks);
  for (Block& next : cluster) begin(next, shared_bytes);

  // A block runs as far ahead of the others as it can.
  const unsigned first = blockIdx.x;
  for (bool ran = true; std::exchange(ran, false);) {
    for (unsigned rank = 0; rank < blocks; ++rank) {
      block = &cluster[rank];
      blockIdx.x = first + rank;
      while (run_warps()) ran = true;
    }
  }
  blockIdx.x = first;
  ASAN_UNPOISON_MEMORY_REGION(all_blocks, sizeof all_blocks);
  for (Block& ended : cluster) check(ended, shared_bytes);
}

uint8_t* shared_memory() { return block->shared; }

uint8_t* shared_memory(unsigned rank) {
  const bool is_running =
      rank < cluster.size() && std::ranges::any_of(cluster[rank].threads(), [](const Fiber& fiber) {
        return fiber.state != State::kDone;
      });
  if (!is_running) std::abort();  // a fiber cannot throw
  return cluster[rank].shared;
}

void arrive_at_cluster() { ++cluster_arrivals; }

void await_cluster() {
  await_condition([] { return cluster_arrivals == cluster.size() * blockDim.x; });
}

void note_await() { current().awaited = true; }

void meet_warp() {
  ++current().meetings;
  pause(State::kAtWarp);
}

int meet_block(bool vote) {
  block->votes += vote ? 1 : 0;
  pause(State::kAtBlock);
  return block->counted_votes;
}

void meet_part(int barrier, int threads) {
  const int all = (block->arrivals.at(barrier)++ / threads + 1) * threads;
  await_condition([&] { return block->arrivals.at(barrier) >= all; });
}

void await_condition(const std::function<bool()>& condition) {
  current().condition = &condition;
  pause(State::kAtCondition);
}

void start_copy(void* to, const void* from) {
  std::memset(to, kPoison, 16);
  current().copies.push_back({to, from, current().groups});
}

void group_copies() { ++current().groups; }

void await_copies(size_t pending_groups) {
  constexpr uint8_t kZeros[16] = {};
  std::erase_if(current().copies, [&](const Copy& copy) {
    if (copy.group + pending_groups >= current().groups) return false;
    std::memcpy(copy.to, copy.from != nullptr ? copy.from : kZeros, sizeof kZeros);
    return true;
  });
}

void* exchange_space() { return spaces[current().meetings % 2]; }

}  // namespace harken::emulator
