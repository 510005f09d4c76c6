#include "block.h"

#include <algorithm>
#include <array>
#include <cstring>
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

constexpr unsigned kMostThreads = 512;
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

Fiber fibers[kMostThreads];
void* scheduler = nullptr;
const std::function<void()>* body = nullptr;
std::array<int, 16> arrivals = {};  // at each barrier, since the block began
int votes = 0;
int counted_votes = 0;
alignas(128) uint8_t shared[kMostShared + 4096];
alignas(16) uint8_t spaces[2][kLanes * kMostExchanged];

Fiber& current() { return fibers[threadIdx.x]; }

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
      return std::ranges::count(fibers + first, fibers + first + kLanes, state, &Fiber::state);
    };
    if (count(State::kAtWarp) % kLanes != 0 || count(State::kAtCondition) % kLanes != 0) {
      throw std::runtime_error("only part of a warp reached a warp operation");
    }
    if (count(State::kAtWarp) == 0) return;
  }
}

// Runs each warp that does not wait for the whole block, for as long as any can. Returns whether
// some are then at the block's barrier.
bool run_warps(bool backwards) {
  for (bool first_pass = true, ran = true; ran; first_pass = false) {
    ran = false;
    for (unsigned warp = 0; warp < blockDim.x; warp += kLanes) {
      const unsigned first = backwards ? blockDim.x - kLanes - warp : warp;
      const Fiber& lane = fibers[first];
      if (lane.state == State::kAtCondition ? !(*lane.condition)() : !first_pass) continue;
      run_warp(first, backwards);
      ran = true;
    }
  }
  const auto any = [](State state) {
    return std::ranges::count(fibers, fibers + blockDim.x, state, &Fiber::state) > 0;
  };
  if (any(State::kAtCondition)) throw std::runtime_error("a warp would wait for ever");
  return any(State::kAtBlock);
}

}  // namespace

void run_block(unsigned shared_bytes, const std::function<void()>& thread) {
  if (blockDim.x > kMostThreads || blockDim.x % kLanes != 0) {
    throw std::runtime_error("the block has a wrong number of threads");
  }
  constexpr size_t kGuard = sizeof shared - kMostShared;
  ASAN_UNPOISON_MEMORY_REGION(shared, sizeof shared);
  std::memset(shared, kPoison, shared_bytes + kGuard);
  ASAN_POISON_MEMORY_REGION(shared + shared_bytes, sizeof shared - shared_bytes);
  body = &thread;
  std::for_each_n(fibers, blockDim.x, prepare);

  // Blocks take turns at running their threads forwards and backwards.
  const bool backwards = (blockIdx.x + blockIdx.y + blockIdx.z) % 2 != 0;
  arrivals = {};
  while (run_warps(backwards)) counted_votes = std::exchange(votes, 0);

  ASAN_UNPOISON_MEMORY_REGION(shared, sizeof shared);
  if (std::count(shared + shared_bytes, shared + shared_bytes + kGuard, kPoison) != kGuard) {
    throw std::runtime_error("the block wrote past its shared memory");
  }
  if (!std::all_of(fibers, fibers + blockDim.x, [](const Fiber& fiber) { return fiber.awaited; })) {
    throw std::runtime_error("a thread did not call await_inputs()");
  }
}

uint8_t* shared_memory() { return shared; }

void note_await() { current().awaited = true; }

void meet_warp() {
  ++current().meetings;
  pause(State::kAtWarp);
}

int meet_block(bool vote) {
  votes += vote ? 1 : 0;
  pause(State::kAtBlock);
  return counted_votes;
}

void meet_part(int barrier, int threads) {
  const int all = (arrivals.at(barrier)++ / threads + 1) * threads;
  await_condition([&] { return arrivals.at(barrier) >= all; });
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
