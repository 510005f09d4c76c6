// A warp's share of a tensor-core product: 16 kM rows by 8 kN columns.
//
// The block's rows are in shared memory. Weights go straight from global memory to registers,
// because no two warps of a block want the same ones. Integer sums are exact, and float sums always
// run along the row in order, so results do not depend on the tile.
#pragma once

#include "backends/cuda/kernels/common.cuh"

namespace harken::cuda {

// Rows in shared memory lie as [steps][rows][64 bytes], with the 16-byte pieces of a row permuted
// so that eight rows' pieces fall in different banks.
template <int kRows>
__device__ uint32_t tile_offset(uint32_t row, uint32_t byte) {
  return (byte / kStepBytes * kRows + row) * kStepBytes + (byte % kStepBytes ^ (row & 6) << 3);
}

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

// For edges and rare types. It is a call so that it does not swell the unrolled epilogues.
__device__ __noinline__ void finish_pair(const Output& out, int row, int column, float first,
                                         float second) {
  finish_element(out, row, column, first);
  finish_element(out, row, column + 1, second);
}

template <int kM, int kN, class Sum>
class WarpTile {
 public:
  static constexpr int kRows = 16 * kM;
  static constexpr int kColumns = 8 * kN;
  static constexpr int kValues = 2 * kN;  // that a lane has in one row
  using Step = uint4[kN];

  // Weight rows are dealt to the lanes so that each lane's results make whole 16-byte stores:
  // runs of 8 columns for a bf16 output, and of 4 for an f32 one.
  __device__ WarpTile(const Weights& weights, bool narrow_output)
      : weights_(weights), narrow_(narrow_output) {
    const int output = column_of(lane_index() / 8, lane_index() / 4 % 2);
    first_ = static_cast<const uint8_t*>(weights.values) +
             packed_offset(output, lane_index() % 4 * 4, weights.steps);
  }

  __device__ void load(Step& out, int first_column, int step) const {
    const uint32_t row_bytes = weights_.steps * kStepBytes;
    const uint8_t* source = first_ + (first_column * row_bytes + step * 8 * kStepBytes);
    const uint32_t second_run = narrow_ ? 4 * kStepBytes : 16 * row_bytes;
#pragma unroll
    for (int n = 0; n < kN; ++n) {
      out[n] = load_weights(source + n / 2 * second_run + n % 2 * 2 * kStepBytes);
    }
  }

  __device__ void load_columns(int first_column) {
#pragma unroll
    for (int i = 0; i < kValues; i += 2) {
      const int column = first_column + column_of(i);
      const float2 bias = __ldg(reinterpret_cast<const float2*>(weights_.bias + column));
      bias_[i] = bias.x, bias_[i + 1] = bias.y;
      if constexpr (std::is_same_v<Sum, int>) {
        const float2 scale = __ldg(reinterpret_cast<const float2*>(weights_.scales + column));
        scales_[i] = scale.x, scales_[i + 1] = scale.y;
      }
    }
  }

  // Makes the logits of padding, and of ids that are not allowed, minus infinity.
  __device__ void mask_columns(int first_column, const uint8_t* allowed) {
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      const int id = first_column + column_of(i);
      if (id >= weights_.outputs || (allowed != nullptr && allowed[id] == 0)) bias_[i] = -INFINITY;
    }
  }

  __device__ void clear() {
    for_each_sum([](int, Sum& sum) { sum = 0; });
  }

  template <class Visit>
  __device__ void for_each_sum(Visit visit) {
#pragma unroll
    for (int i = 0; i < kM * kN * 4; ++i) visit(i, sums_[i / (kN * 4)][i / 4 % kN][i % 4]);
  }

  // `rows` is the shared-memory address of one step of the block's rows.
  __device__ void multiply(uint32_t rows, const Step& weights) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const uint32_t first =
          rows + tile_offset<kRows>(lane_index() % 16, 32 * half + lane_index() / 16 * 16);
#pragma unroll
      for (int m = 0; m < kM; ++m) {
        uint32_t a[4];
        load_fragments(a, first + m * 16 * kStepBytes);
#pragma unroll
        for (int n = 0; n < kN; ++n) {
          const uint4 b = weights[n];
          mma(sums_[m][n], a, half == 0 ? b.x : b.z, half == 0 ? b.y : b.w);
        }
      }
    }
  }

  // Calls visit(row of the tile, values) for this lane's rows. `steps` are the rows' scales.
  template <int kHeight = kRows, class Visit>
  __device__ void for_each_row(const float* steps, Visit visit) const {
    float my_steps[2 * kM];
    if constexpr (std::is_same_v<Sum, int>) {
#pragma unroll
      for (int part = 0; part < kHeight / 8; ++part)
        my_steps[part] = steps[8 * part + lane_index() / 4];
    }
#pragma unroll
    for (int part = 0; part < kHeight / 8; ++part) {
      const int row = 8 * part + lane_index() / 4;
      float values[kValues];
#pragma unroll
      for (int i = 0; i < kValues; ++i) {
        const auto sum = static_cast<float>(sums_[part / 2][i / 2][part % 2 * 2 + i % 2]);
        if constexpr (std::is_same_v<Sum, int>) {
          values[i] = fmaf(sum, __fmul_rn(my_steps[part], scales_[i]), bias_[i]);
        } else {
          values[i] = __fadd_rn(sum, bias_[i]);
        }
      }
      visit(row, values);
    }
  }

  // `peaks`, if not null, gathers the largest magnitude in each row of an aligned bf16 output.
  template <int kHeight = kRows>
  __device__ void finish(const Output& out, int first_row, int first_column, const float* steps,
                         uint32_t* peaks) const {
    const int rows = out.matrix.rows - first_row;
    const int columns = out.matrix.columns - first_column;
    const bool whole = out.aligned != 0 && kColumns <= columns;
    const bool plain = out.finish == Finish::kStore;
    const auto store_bf16 = [&](auto activate, auto with_peaks) {
      Bf16* const first = row_of<Bf16>(out.matrix, first_row) + first_column + column_of(0);
      for_each_row<kHeight>(steps, [&](int row, const float(&values)[kValues]) {
        uint32_t pairs[kN];
        uint32_t peak = 0;
#pragma unroll
        for (int n = 0; n < kN; ++n) {
          pairs[n] = pack_bf16(activate(values[2 * n]), activate(values[2 * n + 1]));
          if constexpr (decltype(with_peaks)::value) peak = max_magnitudes(peak, pairs[n]);
        }
        store_if(row < rows, first + row * out.matrix.stride, pairs);
        if constexpr (decltype(with_peaks)::value) atomicMax(peaks + row, larger_half(peak));
      });
    };
    const auto activate_and_store = [&](auto activate) {
      peaks != nullptr ? store_bf16(activate, std::true_type())
                       : store_bf16(activate, std::false_type());
    };
    float* const first_f32 = row_of<float>(out.matrix, first_row) + first_column;

    if (whole && is_bf16(out.matrix)) {
      if (plain && peaks == nullptr)
        return store_bf16([](float x) { return x; }, std::false_type());
      if (out.finish == Finish::kGelu) return activate_and_store([](float x) { return gelu(x); });
      activate_and_store([least = plain ? -INFINITY : 0](float x) { return max_or_nan(x, least); });
    } else if (whole && out.finish == Finish::kAdd) {
      for_each_row<kHeight>(steps, [&](int row, const float(&values)[kValues]) {
        add_row(row < rows, first_f32 + row * out.matrix.stride, values);
      });
    } else if (plain && !is_bf16(out.matrix)) {
      // Logits, whose rows are seldom aligned.
      for_each_row<kHeight>(steps, [&](int row, const float(&values)[kValues]) {
        if (row >= rows) return;
#pragma unroll
        for (int i = 0; i < kValues; ++i) {
          if (column_of(i) < columns) first_f32[row * out.matrix.stride + column_of(i)] = values[i];
        }
      });
    } else {
      for_each_row<kHeight>(steps, [&](int row, const float(&values)[kValues]) {
        if (row >= rows) return;
#pragma unroll
        for (int i = 0; i < kValues; i += 2) {
          finish_pair(out, first_row + row, first_column + column_of(i), values[i], values[i + 1]);
        }
      });
    }
  }

 private:
  // The column of value `index` in the lanes that are `lane` modulo 4.
  __device__ int column_of(int lane, int index) const {
    return kN < 4 || narrow_ ? lane * kValues + index : index / 4 * 16 + lane * 4 + index % 4;
  }
  __device__ int column_of(int index) const { return column_of(lane_index() % 4, index); }

  __device__ void add_row(bool wanted, float* row, const float (&values)[kValues]) const {
    if constexpr (kN == 1) {
      // Two lanes make one quad.
      add_if(wanted && lane_index() % 2 == 0, row + column_of(0),
             {values[0], values[1], __shfl_down_sync(~0U, values[0], 1),
              __shfl_down_sync(~0U, values[1], 1)});
    } else {
#pragma unroll
      for (int i = 0; i < kValues; i += 4) {
        add_if(wanted, row + column_of(i),
               {values[i], values[i + 1], values[i + 2], values[i + 3]});
      }
    }
  }

  const Weights& weights_;
  const bool narrow_;
  const uint8_t* first_;  // this lane's first weights
  float scales_[kValues];
  float bias_[kValues];
  Sum sums_[kM][kN][4];
};

}  // namespace harken::cuda
