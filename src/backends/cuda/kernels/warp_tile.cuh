// A warp's share of a tensor-core product: from its weights, through its sums, to the output.
// No two warps of a block want the same weights, so each fetches its own and meets no barrier.
#pragma once

#include "backends/cuda/kernels/warp_sums.cuh"

namespace harken::cuda {

__device__ inline void finish_element(const Output& out, int row, int column, float value) {
  if (column >= out.matrix.columns) return;
  if (out.finish == Finish::kRelu) value = max_or_nan(value, 0);
  if (out.finish == Finish::kGelu) value = is_bf16(out.matrix) ? rough_gelu(value) : gelu(value);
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
  using Values = const float (&)[kValues];

  __device__ WarpTile(const Weights& weights, bool narrow_output)
      : Sums(narrow_output), weights_(weights) {}

  // Where a step of the tile that holds `column` begins.
  __device__ const uint8_t* step_at(uint32_t column, uint32_t step) const {
    const uint32_t offset =
        (column / kPaddedOutputs * weights_.steps + step) * kPaddedOutputs * kStepBytes;
    return static_cast<const uint8_t*>(weights_.values) + offset;
  }

  // This lane's 16 bytes of its n-th weight row.
  __device__ const uint8_t* weights_at(int first_column, int step, int n) const {
    const uint32_t row = packed_row(first_column + this->weight_row(n));
    return step_at(first_column, step) + tile_offset<kPaddedOutputs>(row, lane_index() % 4 * 16);
  }

  __device__ void load(Step& out, int first_column, int step) const {
#pragma unroll
    for (int n = 0; n < kColumns / 8; ++n) out[n] = load_weights(weights_at(first_column, step, n));
  }

  __device__ void prefetch_steps(int first_column, int first, int end) const {
#pragma unroll 1
    for (int step = first + lane_index() % 4; step < end; step += 4) {
#pragma unroll
      for (int n = 0; n < kColumns / 8; ++n) prefetch(weights_at(first_column, step, n));
    }
  }

  // Asks the cache for what finish() will add to.
  __device__ static void prefetch_addends(const Output& out, int first_row, int first_column) {
    if (out.finish != Finish::kAdd || first_column >= out.matrix.columns) return;
    const int end = min(first_row + kRows, out.matrix.rows);
    for (int row = first_row + lane_index(); row < end; row += kWarp) {
      prefetch(row_of<float>(out.matrix, row) + first_column);
    }
  }

  // For add_to<true>().
  __device__ void fetch_addends(const Matrix& out, int first_row, int first_column) {
#pragma unroll
    for (int i = 0; i < kLaneRows * kQuads; ++i) {
      const int row = first_row + Sums::row(i / kQuads);
      addends_[i].fetch(row < out.rows && has_quads(),
                        row_of<float>(out, row) + first_column + this->column(i % kQuads * 4));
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
          if constexpr (kScaled) {
            values[i] = scaled_sum(this->at(first + r, i), run_steps[r], scales_[i], bias_[i]);
          } else {
            values[i] = __fadd_rn(this->at(first + r, i), bias_[i]);
          }
        }
        visit(first + r, Sums::row(first + r), values);
      }
    }
  }

  // These two need aligned rows that have all the tile's columns. With kNotesPeaks, the rows count
  // towards share_peaks().
  template <bool kNotesPeaks = false, class Activate>
  __device__ void store_bf16(const Matrix& out, int first_row, int first_column, const float* steps,
                             Activate activate) {
    Bf16* const first = row_of<Bf16>(out, first_row) + first_column + this->column(0);
    for_each_row(steps, [&](int part, int row, Values values) {
      uint32_t pairs[kValues / 2];
#pragma unroll
      for (int n = 0; n < kValues / 2; ++n) {
        pairs[n] = pack_bf16(activate(values[2 * n]), activate(values[2 * n + 1]));
        if (kNotesPeaks) peaks_[part] = max_magnitudes(peaks_[part], pairs[n]);
      }
      store_if(row < out.rows - first_row, first + row * out.stride, pairs);
    });
  }

  template <bool kFetched = false>
  __device__ void add_to(const Matrix& out, int first_row, int first_column, const float* steps) {
    float* const first = row_of<float>(out, first_row) + first_column;
    for_each_row(steps, [&](int part, int row, Values values) {
      const bool wanted = row < out.rows - first_row && has_quads();
      const auto value = [&](int i) {
        return i < kValues ? values[i % kValues] : __shfl_down_sync(~0U, values[i % kValues], 1);
      };
#pragma unroll
      for (int i = 0; i < kValues; i += 4) {
        Addend& addend = addends_[part * kQuads + i / 4];
        float* const to = first + row * out.stride + this->column(i);
        if (!kFetched) addend.fetch(wanted, to);
        addend.add(wanted, to, {value(i), value(i + 1), value(i + 2), value(i + 3)});
      }
    });
  }

  // kNotesPeaks is for an activated output.
  template <bool kNotesPeaks = false>
  __device__ void finish(const Output& out, int first_row, int first_column, const float* steps) {
    const Matrix& to = out.matrix;
    const int rows = to.rows - first_row;
    const int columns = to.columns - first_column;
    const int stride = to.stride;
    const bool whole = out.aligned != 0 && kColumns <= columns;
    const bool plain = out.finish == Finish::kStore;
    float* const first_f32 = row_of<float>(to, first_row) + first_column;

    if (whole && is_bf16(to)) {
      if (plain) return store_bf16(to, first_row, first_column, steps, [](float x) { return x; });
      if (out.finish == Finish::kGelu)
        return store_bf16<kNotesPeaks>(to, first_row, first_column, steps,
                                       [](float x) { return rough_gelu(x); });
      store_bf16<kNotesPeaks>(to, first_row, first_column, steps,
                              [](float x) { return max_or_nan(x, 0); });
    } else if (whole && out.finish == Finish::kAdd) {
      add_to(to, first_row, first_column, steps);
    } else if (whole && plain && kValues % 4 == 0) {
      for_each_row(steps, [&](int, int row, Values values) {
#pragma unroll
        for (int i = 0; i + 3 < kValues; i += 4) {
          store_quad(row < rows, first_f32 + row * stride + this->column(i),
                     {values[i], values[i + 1], values[i + 2], values[i + 3]});
        }
      });
    } else if (plain && !is_bf16(to)) {
      // The edge of some logits, or ones whose rows are not aligned.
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

  static constexpr int kQuads = (kValues + 3) / 4;

  // With two values each, two lanes make one quad.
  __device__ static bool has_quads() { return kValues > 2 || lane_index() % 2 == 0; }

  const Weights& weights_;
  float scales_[kValues];
  float bias_[kValues];
  uint32_t peaks_[kLaneRows] = {};
  Addend addends_[kLaneRows * kQuads];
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
      const uint32_t row = packed_row(tile_.weight_row(n));
      out[n] = *reinterpret_cast<const uint4*>(slots_ + slot_ + (offset(row) ^ (row & 6) << 3));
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
    return (row ^ row / 2 % 2) * kStepBytes + lane_index() % 4 * 16;
  }

  __device__ void request() {
    const bool wanted = column_ < end_;
    const int column = wanted ? column_ : 0;
#if __CUDA_ARCH__ >= 800
#pragma unroll
    for (int n = 0; n < kN; ++n) {
      start_copy(shared_address(slots_) + slot_ + offset(lane_index() / 4) + 8 * n * kStepBytes,
                 tile_.step_at(column, step_) + (column % kPaddedOutputs + 8 * n) * kStepBytes +
                     16 * lane_index(),
                 wanted);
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
