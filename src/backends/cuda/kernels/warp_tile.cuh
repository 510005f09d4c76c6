// A warp's share of a tensor-core product: from its weights, through its sums, to the output.
// No two warps of a block want the same weights, so each fetches its own and meets no barrier.
#pragma once

#include "backends/cuda/kernels/warp_sums.cuh"

namespace harken::cuda {

__device__ inline float gelu(float x) {
  const float half = 0.5F * x;
  return fmaf(half, erff(x * 0.70710678F), half);
}

__device__ inline void finish_element(const Output& out, int row, int column, float value) {
  if (column >= out.matrix.columns) return;
  if (out.finish == Finish::kRelu) value = max_or_nan(value, 0);
  if (out.finish == Finish::kGelu) value = gelu(value);
  if (out.finish == Finish::kAdd) value = __fadd_rn(value, row_of<float>(out.matrix, row)[column]);
  set_element(out.matrix, row, column, value);
}

// For edges and rare types. It is a call so that it does not swell the unrolled epilogues. Pascal
// would copy all of a kernel's arguments to memory to give it an address.
__device__ __noinline__ void finish_pair(
    std::conditional_t<(__CUDA_ARCH__ >= 700), const Output&, Output> out, int row, int column,
    float first, float second) {
  finish_element(out, row, column, first);
  finish_element(out, row, column + 1, second);
}

template <class Sums>
class WarpTile : public Sums {
 public:
  using Sums::kColumns, Sums::kLaneRows, Sums::kRows, Sums::kValues;
  using typename Sums::Step;

  __device__ WarpTile(const Weights& weights, bool narrow_output)
      : Sums(narrow_output), weights_(weights) {}

  // Where a step of eight weight rows begins.
  __device__ const uint8_t* weights_at(int first_column, int step) const {
    const uint32_t offset = (first_column * weights_.steps + 8 * step) * kStepBytes;
    return static_cast<const uint8_t*>(weights_.values) + offset;
  }

  __device__ void load(Step& out, int first_column, int step) const {
#pragma unroll
    for (int n = 0; n < kColumns / 8; ++n) {
      const uint32_t row = this->weight_row(n);
      const uint32_t offset = (row / 8 * 8 * weights_.steps + row % 8) * kStepBytes;
      out[n] = load_weights(weights_at(first_column, step) + (offset + lane_index() % 4 * 16));
    }
  }

  __device__ void load_columns(int first_column) {
#pragma unroll
    for (int i = 0; i < kValues; i += 2) {
      const int column = first_column + this->column(i);
      const float2 bias = *reinterpret_cast<const float2*>(weights_.bias + column);
      bias_[i] = bias.x, bias_[i + 1] = bias.y;
      if constexpr (kScaled) {
        const float2 scale = *reinterpret_cast<const float2*>(weights_.scales + column);
        scales_[i] = scale.x, scales_[i + 1] = scale.y;
      }
    }
  }

  // Makes the logits of padding, and of ids that are not allowed, minus infinity.
  __device__ void mask_columns(int first_column, const uint8_t* allowed) {
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      const int id = first_column + this->column(i);
      if (id >= weights_.outputs || (allowed != nullptr && allowed[id] == 0)) bias_[i] = -INFINITY;
    }
  }

  // Calls visit(part, row of the tile, values) for this lane's rows, whose scales are `steps`.
  template <class Visit>
  __device__ void for_each_row(const float* steps, Visit visit) {
#pragma unroll
    for (int first = 0; first < kLaneRows; first += kRun) {
      float run_steps[kRun];
#pragma unroll
      for (int r = 0; r < kRun; ++r) run_steps[r] = kScaled ? steps[Sums::row(first + r)] : 1;
#pragma unroll
      for (int r = 0; r < kRun; ++r) {
        float values[kValues];
#pragma unroll
        for (int i = 0; i < kValues; ++i) {
          const auto sum = static_cast<float>(this->at(first + r, i));
          values[i] = fmaf(sum, kScaled ? __fmul_rn(run_steps[r], scales_[i]) : 1, bias_[i]);
        }
        visit(first + r, Sums::row(first + r), values);
      }
    }
  }

  // With kNotesPeaks, an aligned bf16 output's rows count towards share_peaks().
  template <bool kNotesPeaks = false>
  __device__ void finish(const Output& out, int first_row, int first_column, const float* steps) {
    using Values = const float(&)[kValues];
    const int rows = out.matrix.rows - first_row;
    const int columns = out.matrix.columns - first_column;
    const int stride = out.matrix.stride;
    const bool whole = out.aligned != 0 && kColumns <= columns;
    const bool plain = out.finish == Finish::kStore;
    const auto store_bf16 = [&](auto activate, bool notes_peaks) {
      Bf16* const first = row_of<Bf16>(out.matrix, first_row) + first_column + this->column(0);
      for_each_row(steps, [&](int part, int row, Values values) {
        uint32_t pairs[kValues / 2];
#pragma unroll
        for (int n = 0; n < kValues / 2; ++n) {
          pairs[n] = pack_bf16(activate(values[2 * n]), activate(values[2 * n + 1]));
          if (notes_peaks) peaks_[part] = max_magnitudes(peaks_[part], pairs[n]);
        }
        store_if(row < rows, first + row * stride, pairs);
      });
    };
    float* const first_f32 = row_of<float>(out.matrix, first_row) + first_column;

    if (whole && is_bf16(out.matrix)) {
      if (plain) return store_bf16([](float x) { return x; }, false);
      if (out.finish == Finish::kGelu) return store_bf16(gelu, kNotesPeaks);
      store_bf16([](float x) { return max_or_nan(x, 0); }, kNotesPeaks);
    } else if (whole && out.finish == Finish::kAdd) {
      for_each_row(steps, [&](int, int row, Values values) {
        add_row(row < rows, first_f32 + row * stride, values);
      });
    } else if (plain && !is_bf16(out.matrix)) {
      // Logits, whose rows are seldom aligned.
      for_each_row(steps, [&](int, int row, Values values) {
        if (row >= rows) return;
#pragma unroll
        for (int i = 0; i < kValues; ++i) {
          if (this->column(i) < columns) first_f32[row * stride + this->column(i)] = values[i];
        }
      });
    } else {
      for_each_row(steps, [&](int, int row, Values values) {
        if (row >= rows) return;
#pragma unroll
        for (int i = 0; i < kValues; i += 2) {
          finish_pair(out, first_row + row, first_column + this->column(i), values[i],
                      values[i + 1]);
        }
      });
    }
  }

  // Raises each row's entry to the largest magnitude that was activated in it, as an f32's bits.
  __device__ void share_peaks(uint32_t* peaks) const {
#pragma unroll
    for (int part = 0; part < kLaneRows; ++part) {
      atomicMax(peaks + Sums::row(part), larger_half(peaks_[part]));
    }
  }

 private:
  static constexpr bool kScaled = std::is_same_v<typename Sums::Sum, int>;
  static constexpr int kRun = kLaneRows % 8 == 0 ? 8 : kLaneRows;  // whose scales load together

  __device__ void add_row(bool wanted, float* row, const float (&values)[kValues]) const {
    if constexpr (kValues == 2) {
      // Two lanes make one quad.
      add_if(wanted && lane_index() % 2 == 0, row + this->column(0),
             {values[0], values[1], __shfl_down_sync(~0U, values[0], 1),
              __shfl_down_sync(~0U, values[1], 1)});
    } else {
#pragma unroll
      for (int i = 0; i < kValues; i += 4) {
        add_if(wanted, row + this->column(i),
               {values[i], values[i + 1], values[i + 2], values[i + 3]});
      }
    }
  }

  const Weights& weights_;
  float scales_[kValues];
  float bias_[kValues];
  uint32_t peaks_[kLaneRows] = {};
};

// A warp's weights in the order that it needs them: every step of the columns from `column` on,
// then of those `stride` further, up to `end`. They wait kQueuedSteps ahead in shared memory, which
// was 10% faster on an H100 than one step ahead in registers, as Turing has them.
template <class Tile>
class WeightQueue {
 public:
  __device__ WeightQueue(const Tile& tile, void* memory, int steps, int column, int stride, int end)
      : tile_(tile),
        slots_(static_cast<uint8_t*>(memory) + warp_index() * kQueuedSteps * kSlotBytes),
        steps_(steps),
        stride_(stride),
        end_(end),
        column_(column) {
#pragma unroll
    for (int i = 0; i < (__CUDA_ARCH__ >= 800 ? kQueuedSteps : 1); ++i) request();
  }

#if __CUDA_ARCH__ >= 800
  __device__ ~WeightQueue() { await_copies<0>(); }
#endif

  __device__ void pop(typename Tile::Step& out) {
#if __CUDA_ARCH__ >= 800
    await_copies<kQueuedSteps - 1>();
    __syncwarp();
#pragma unroll
    for (int n = 0; n < kN; ++n) {
      out[n] = *reinterpret_cast<const uint4*>(slots_ + slot_ + offset(tile_.weight_row(n)));
    }
    __syncwarp();
    request();
#else
#pragma unroll
    for (int n = 0; n < kN; ++n) out[n] = ahead_[n];
    request();
    pin_loads();
#endif
  }

 private:
  static constexpr int kN = Tile::kColumns / 8;
  static constexpr int kSlotBytes = Tile::kColumns * kStepBytes;

  // Of this lane's piece of a row. Rows that are read together fall in different banks.
  __device__ static uint32_t offset(uint32_t row) {
    return (row ^ row / 4 % 2) * kStepBytes + lane_index() % 4 * 16;
  }

  __device__ void request() {
    const bool wanted = column_ < end_;
    const int column = wanted ? column_ : 0;
#if __CUDA_ARCH__ >= 800
#pragma unroll
    for (int n = 0; n < kN; ++n) {
      start_copy(shared_address(slots_) + slot_ + offset(lane_index() / 4) + 8 * n * kStepBytes,
                 tile_.weights_at(column + 8 * n, step_) + 16 * lane_index(), wanted);
    }
    group_copies();
    slot_ = slot_ == (kQueuedSteps - 1) * kSlotBytes ? 0 : slot_ + kSlotBytes;
#else
    tile_.load(ahead_, column, step_);
#endif
    if (++step_ == steps_) step_ = 0, column_ += stride_;
  }

  const Tile& tile_;
  uint8_t* const slots_;
  const int steps_;
  const int stride_;
  const int end_;
  int column_;
  int step_ = 0;
  int slot_ = 0;
  typename Tile::Step ahead_;
};

}  // namespace harken::cuda
