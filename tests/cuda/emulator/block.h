// One block of GPU threads, or a cluster of them, run as fibers on the calling thread.
//
// A lane runs until it must meet its warp, and a warp until it must meet its block. That is the
// most skewed order that a card could choose, so a missing barrier gives a wrong result.
#pragma once

#include <cstdint>
#include <functional>

namespace harken::emulator {

struct Index {
  unsigned x, y, z;
};

constexpr int kLanes = 32;
constexpr int kMostShared = 227 * 1024;

extern Index threadIdx, blockIdx, blockDim, gridDim;

// Runs `thread` for each of blockDim.x threads, in `blocks` blocks from blockIdx on. Throws if they
// break a rule of the machine.
void run_cluster(unsigned blocks, unsigned shared_bytes, const std::function<void()>& thread);

uint8_t* shared_memory();
// That of another block of the cluster.
uint8_t* shared_memory(unsigned rank);
void arrive_at_cluster();
void await_cluster();
void note_await();
void meet_warp();
// How many of the block's threads passed true.
int meet_block(bool vote);

// Waits for `threads` threads at one of the block's other barriers.
void meet_part(int barrier, int threads);
// For a whole warp, which lets the others run until the condition holds.
void await_condition(const std::function<bool()>& condition);

// The destination holds NaN until the copy's group is waited for.
void start_copy(void* to, const void* from);
void group_copies();
void await_copies(size_t pending_groups);

// Space for a value from each lane, which stays readable until the warp's next meeting but one.
constexpr size_t kMostExchanged = 32;
void* exchange_space();

template <class T>
const T* exchange(const T& mine) {
  static_assert(sizeof(T) <= kMostExchanged);
  T* all = static_cast<T*>(exchange_space());
  all[threadIdx.x % kLanes] = mine;
  meet_warp();
  return all;
}

}  // namespace harken::emulator
