// The running sums of a warp's share of a product, in two forms with one interface.
//
// The block's rows are in shared memory, and a step's weights in registers. Integer sums are exact,
// and float sums always run along the row in order, so results do not depend on the form or size.
// Each lane ends with kValues columns of kLaneRows rows; weight rows are dealt to the lanes so that
// those columns are neighbours, and are stored together.
#pragma once

#include "backends/cuda/kernels/common.cuh"

namespace harken::cuda {

// kHeight rows by 8 kN columns, with mma.sync. Eight rows waste half of each instruction.
//
// Without tensor cores, a lane multiplies its own 16 bytes of kN weight rows by the same bytes of
// every row, and settle() adds four lanes' sums and deals them out as mma.sync would have.
template <int kHeight, int kN, class Number>
class MmaSums {
 public:
  using Sum = Number;
  using Step = uint4[kN];
  static constexpr int kRows = kHasMma && kHeight < 16 ? 16 : kHeight;  // in shared memory
  static constexpr int kColumns = 8 * kN;
  static constexpr int kLaneRows = kHeight / 8;
  static constexpr int kValues = 2 * kN;

  // 16 bytes are a run of 8 columns in a narrow output, and of 4 in an f32 one.
  __device__ explicit MmaSums(bool narrow_output) : narrow_(narrow_output) {}

  __device__ static int row(int part) { return 8 * part + lane_index() / 4; }
  __device__ int column(int index) const { return column(lane_index() % 4, index); }
  __device__ int weight_row(int n) const {
    return column(lane_index() / 8, 2 * n + lane_index() / 4 % 2);
  }
  __device__ Sum& at(int part, int index) {
    return sums_[part / 2][index / 2][part % 2 * 2 + index % 2];
  }

  __device__ static void publish_rows() {}

#if __CUDA_ARCH__ >= 750
  __device__ void clear() {
#pragma unroll
    for (int i = 0; i < kRows / 8 * kValues; ++i) at(i / kValues, i % kValues) = 0;
#pragma unroll
    for (int i = 0; i < 4 * kN; ++i) second_[i / 4][i % 4] = 0;
  }

  // `rows` is the shared-memory address of one step of the block's rows.
  __device__ void multiply(uint32_t rows, const Step& weights) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const uint32_t first =
          rows + tile_offset<kRows>(lane_index() % 16, 32 * half + lane_index() / 16 * 16);
#pragma unroll
      for (int m = 0; m < kRows / 16; ++m) {
        uint32_t a[4];
        load_fragments(a, first + m * 16 * kStepBytes);
#pragma unroll
        for (int n = 0; n < kN; ++n) {
          const uint4 b = weights[n];
          mma(kTwoChains && half == 1 ? second_[n] : sums_[m][n], a, half == 0 ? b.x : b.z,
              half == 0 ? b.y : b.w);
        }
      }
    }
  }

  __device__ void settle() {
#pragma unroll
    for (int i = 0; kTwoChains && i < 4 * kN; ++i) sums_[0][i / 4][i % 4] += second_[i / 4][i % 4];
  }
#else
  __device__ void clear() {
#pragma unroll
    for (int i = 0; i < kHeight * kN; ++i) partial_[i / kN][i % kN] = 0;
  }

  // A lane's r-th sums belong to row r ^ lane % 4, so that settle() needs no choice of registers.
  __device__ void multiply(uint32_t rows, const Step& weights) {
    const int quarter = lane_index() % 4;
#pragma unroll
    for (int r = 0; r < kHeight; ++r) {
      const uint4 a = load_shared<uint4>(rows + tile_offset<kRows>(r % 8 ^ quarter, 16 * quarter) +
                                         r / 8 * 8 * kStepBytes);
#pragma unroll
      for (int n = 0; n < kN; ++n) {
        const uint4 b = weights[n];
        partial_[r][n] = dot_bytes(a.x, b.x, dot_bytes(a.y, b.y, partial_[r][n]));
        partial_[r][n] = dot_bytes(a.z, b.z, dot_bytes(a.w, b.w, partial_[r][n]));
      }
    }
  }

  __device__ void settle() {
    const int lane = lane_index();
#pragma unroll
    for (int i = 0; i < kHeight / 4 * kN; ++i) {
      const int r = i / kN * 4;
      const int n = i % kN;
      const int low = partial_[r][n] + __shfl_xor_sync(~0U, partial_[r + 1][n], 1);
      const int high = partial_[r + 2][n] + __shfl_xor_sync(~0U, partial_[r + 3][n], 1);
      const int total = low + __shfl_xor_sync(~0U, high, 2);  // of row r + lane % 4
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        const int dealt = __shfl_sync(~0U, total, (lane % 4 * 2 + j) * 4 + lane / 4 % 4);
        if (r % 8 == 0 || lane >= 16) at(r / 8, 2 * n + j) = dealt;
      }
    }
  }
#endif

 private:
  __device__ int column(int lane, int index) const {
    return kN < 4 || narrow_ ? lane * kValues + index : index / 4 * 16 + lane * 4 + index % 4;
  }

  const bool narrow_;
  Sum sums_[(kRows + 8) / 16][kN][4];
#if __CUDA_ARCH__ >= 750
  // A tile this small would wait for each instruction's result, so half its sums run apart.
  static constexpr bool kTwoChains = kRows == 16;
  Sum second_[kN][4];
#else
  int partial_[kHeight][kN];
#endif
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// kHeight rows by 32 columns in int8, with Hopper's wgmma, which four warps issue together. The
// product is transposed, so that the rows are the operand that it reads from shared memory.
template <int kHeight>
class WgmmaSums {
 public:
  using Sum = int;
  using Step = uint4[4];
  static constexpr int kRows = kHeight;
  static constexpr int kColumns = 32;
  static constexpr int kLaneRows = kHeight / 4;
  static constexpr int kValues = 4;

  __device__ explicit WgmmaSums(bool /*narrow_output*/) {}

  __device__ static int row(int part) { return part / 2 * 8 + lane_index() % 4 * 2 + part % 2; }
  __device__ int column(int index) const { return lane_index() / 4 * 4 + index; }
  __device__ int weight_row(int n) const { return column(n); }
  __device__ int& at(int part, int index) {
    return sums_[index / 2][part / 2 * 4 + index % 2 * 2 + part % 2];
  }

  __device__ void clear() {
#pragma unroll
    for (int i = 0; i < kHeight; ++i) pin_register(at(i / kValues, i % kValues) = 0);
  }

  // Returns while this step still runs, once the one before it has ended.
  __device__ void multiply(uint32_t rows, const Step& w) {
    uint32_t a[4][4] = {{w[0].x, w[1].x, w[0].y, w[1].y},
                        {w[2].x, w[3].x, w[2].y, w[3].y},
                        {w[0].z, w[1].z, w[0].w, w[1].w},
                        {w[2].z, w[3].z, w[2].w, w[3].w}};
#pragma unroll
    for (int i = 0; i < 16; ++i) pin_register(a[i / 4][i % 4]);
    begin_wgmmas();
#pragma unroll
    for (int i = 0; i < 4; ++i) wgmma(sums_[i % 2], a[i], rows / 16 + i / 2 * 2);
    end_wgmmas();
    await_wgmmas<1>();
  }

  // Between writing rows and the barrier that hands them over.
  __device__ static void publish_rows() { publish_shared(); }

  // Between the last step and reading the sums.
  __device__ void settle() {
    await_wgmmas<0>();
#pragma unroll
    for (int i = 0; i < kHeight; ++i) pin_register(at(i / kValues, i % kValues));
  }

 private:
  int sums_[2][kHeight / 2];
};

template <int kHeight, int kN, class Sum>
using FastestSums = std::conditional_t<kHeight >= kTallTile && kN == 4 && std::is_same_v<Sum, int>,
                                       WgmmaSums<kHeight>, MmaSums<kHeight, kN, Sum>>;
#else
template <int kHeight, int kN, class Sum>
using FastestSums = MmaSums<kHeight, kN, Sum>;
#endif

}  // namespace harken::cuda
