// What every operation runs on: an instruction set, threads, and their scratch memory.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "backends/cpu/instruction_sets.h"
#include "base/aligned.h"
#include "base/numeric.h"
#include "base/thread_pool.h"

namespace harken::cpu {

// Aligned memory that only grows, so that a warm model never allocates.
class Storage {
 public:
  // Not cleared, and growing loses the contents.
  template <class T>
  T* reserve(size_t count) {
    const size_t bytes = count * sizeof(T);
    if (bytes > capacity_) {
      const size_t wanted = std::max(bytes, capacity_ + capacity_ / 2);
      memory_.reset(allocate_aligned(wanted));
      capacity_ = wanted;
    }
    return static_cast<T*>(memory_.get());
  }

  // Rows are a cache line more than their length apart, so that they fall into different sets.
  Matrix matrix(int rows, int columns) {
    const int stride = round_up(columns, kPanel) + kPanel;
    return {reserve<float>(static_cast<size_t>(rows) * stride), rows, columns, stride};
  }

 private:
  std::unique_ptr<void, decltype(&free_aligned)> memory_ = {nullptr, free_aligned};
  size_t capacity_ = 0;
};

// Named for their part in a product. Nothing in them outlives an operation.
struct alignas(128) Workspace {
  Storage row;
  Storage inputs;
  Storage scales;
  Storage panels;
  Storage sums;
  Storage outputs;
};

class Machine {
 public:
  Machine(const InstructionSet& instruction_set, int threads)
      : isa(instruction_set), kernels(*isa.kernels), pool_(threads), workspaces_(threads) {}

  const InstructionSet isa;
  const RowKernels& kernels;
  Workspace shared;  // for what passes between the phases of an operation

  int threads() const { return pool_.threads(); }
  int thread_of(const Workspace& own) const { return static_cast<int>(&own - workspaces_.data()); }

  // Calls task(index, the thread's workspace) for each index below `count`.
  template <class Task>
  void run(int count, const Task& task, bool splits = false) {
    pool_.run(
        count, [&](int index, int thread) { task(index, workspaces_[thread]); }, splits);
  }

  // ThreadPool::split, for the task that has `own`: calls part(items, workspace) for runs of at
  // most `grain` of `count` items.
  template <class Part>
  void split(Workspace& own, int count, int grain, const Part& part) {
    pool_.split(thread_of(own), ceil_div(count, grain), [&](int index, int thread) {
      part(Span{index * grain, std::min(grain, count - index * grain)}, workspaces_[thread]);
    });
  }

  // Calls task(first, end, workspace) for runs of at most `grain` of `count` items.
  template <class Task>
  void run_ranges(int count, int grain, const Task& task) {
    run(ceil_div(count, grain), [&](int index, Workspace& workspace) {
      task(index * grain, std::min(count, (index + 1) * grain), workspace);
    });
  }

  // Calls task(sequence, first, end, workspace) for runs of at most `grain` rows of each sequence.
  template <class Task>
  void run_sequences(const Batch& batch, int grain, const Task& task) {
    runs_.clear();
    for (int sequence = 0; sequence < batch.count; ++sequence) {
      const int length = batch.spans[sequence].length;
      for (int first = 0; first < length; first += grain) {
        runs_.push_back({sequence, first, std::min(length, first + grain)});
      }
    }
    run(static_cast<int>(runs_.size()), [&](int index, Workspace& workspace) {
      task(runs_[index].sequence, runs_[index].first, runs_[index].end, workspace);
    });
  }

 private:
  struct Run {
    int sequence;
    int first;
    int end;
  };

  ThreadPool pool_;
  std::vector<Workspace> workspaces_;
  std::vector<Run> runs_;
};

inline const std::byte* bytes_of(const void* data) { return static_cast<const std::byte*>(data); }

inline Matrix part_of(Matrix matrix, Span rows, Span columns) {
  return matrix.slice_rows(rows.start, rows.length).slice_columns(columns.start, columns.length);
}

inline void prefetch(Matrix matrix) {
  for (int r = 0; r < matrix.rows; ++r) {
    for (int c = 0; c < matrix.columns; c += kPanel)
      __builtin_prefetch(matrix.row<float>(r) + c, 0, 2);
  }
}

// Panels of weights or keys, as Product reads them.
struct Panels {
  const std::byte* data = nullptr;
  size_t stride_bytes = 0;

  Panels from(int column) const { return {data + column / kPanel * stride_bytes, stride_bytes}; }
};

// out = finish(a b), where the columns of `a` are words. Writes whole panels of `out`.
inline void multiply(Multiply* kernel, Matrix out, Matrix a, Panels b, const Finish& finish = {}) {
  kernel({out.row<float>(0), static_cast<size_t>(out.stride), bytes_of(a.data),
          static_cast<size_t>(a.stride) * kWordBytes, b.data, b.stride_bytes, out.rows,
          ceil_div(out.columns, kPanel), a.columns, finish});
}

// Rows split as evenly as can be, into a count of blocks that is a multiple of `multiple`. With
// the number of threads for that, a thread meets the same rows in every operation.
class RowBlocks {
 public:
  RowBlocks(int rows, int most_rows, int multiple)
      : rows_(rows), count_(round_up(ceil_div(rows, most_rows), multiple)) {}

  int count() const { return count_; }
  Span operator[](int index) const { return {start(index), start(index + 1) - start(index)}; }

 private:
  int start(int64_t index) const { return static_cast<int>(index * rows_ / count_); }

  int rows_;
  int count_;
};

}  // namespace harken::cpu
