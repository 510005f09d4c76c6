// From samples to an encoder's input rows.
#pragma once

#include "backends/cuda/kernels/common.cuh"

namespace harken::cuda {

__device__ inline float2 times(float2 a, float2 b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

// A point's place, such that the first two passes' stores fall in different banks.
__device__ inline uint32_t fft_place(uint32_t i) { return i ^ i / 16 % 4 * 5; }

// One pass of a warp's Stockham FFT of kSize points, after passes whose radices multiply to kDone.
// roots[k] is exp(-2 pi i k / (2 kSize)), and `twiddles` are those that Fft lays out.
template <int kSize, int kDone, int kRadix>
__device__ void fft_pass(float2* out, const float2* in, const float2* roots,
                         const float2* twiddles) {
  constexpr int kCount = kSize / kRadix;
#pragma unroll
  for (int first = 0; first < kCount; first += kWarp) {
    const int i = first + lane_index();
    if (i >= kCount) break;
    const int phase = i % kDone;
    float2 x[kRadix] = {in[fft_place(i)]};
#pragma unroll
    for (int r = 1; r < kRadix; ++r) {
      x[r] = in[fft_place(i + r * kCount)];
      if (kDone > 1) x[r] = times(x[r], twiddles[r * kDone + phase]);
    }
#pragma unroll
    for (int k = 0; k < kRadix; ++k) {
      float2 sum = x[0];
#pragma unroll
      for (int r = 1; r < kRadix; ++r) {
        const int turn = r * k % kRadix;
        // Whole quarter turns need no product.
        const float2 term = turn == 0                ? x[r]
                            : 4 * turn == kRadix     ? float2{x[r].y, -x[r].x}
                            : 2 * turn == kRadix     ? float2{-x[r].x, -x[r].y}
                            : 4 * turn == 3 * kRadix ? float2{-x[r].y, x[r].x}
                                                     : times(x[r], roots[turn * 2 * kCount]);
        sum = {sum.x + term.x, sum.y + term.y};
      }
      out[fft_place((i - phase) * kRadix + phase + k * kDone)] = sum;
    }
  }
  __syncwarp();
}

template <int kFirst, int kSecond, int kThird, int kFourth>
struct Fft {
  static constexpr int kSize = kFirst * kSecond * kThird * kFourth;

  // A pass's twiddle for input r and a phase lies at r * kDone + phase, so the passes' do not
  // overlap.
  __device__ static int root_of_twiddle(int i) {
    const auto in_pass = [i](int done, int radix) {
      return i / done * (i % done) * (2 * kSize / (done * radix));
    };
    if (i < kFirst * kSecond) return in_pass(kFirst, kSecond);
    if (i < kFirst * kSecond * kThird) return in_pass(kFirst * kSecond, kThird);
    return i < kSize ? in_pass(kFirst * kSecond * kThird, kFourth) : 0;
  }

  // Leaves the transform in `data`.
  __device__ static void run(float2* data, float2* spare, const float2* roots,
                             const float2* twiddles) {
    fft_pass<kSize, 1, kFirst>(spare, data, roots, twiddles);
    fft_pass<kSize, kFirst, kSecond>(data, spare, roots, twiddles);
    fft_pass<kSize, kFirst * kSecond, kThird>(spare, data, roots, twiddles);
    fft_pass<kSize, kFirst * kSecond * kThird, kFourth>(data, spare, roots, twiddles);
  }
};
using LongFft = Fft<4, 4, 4, 4>;
using ShortFft = Fft<5, 5, 4, 2>;

// out[t] = ln(max(filters · |DFT(window · frame t)|², floor))
//   grid  [longest / 8, sequences], a warp to a frame
// A real frame is transformed as half as many complex points, and untangled afterwards.
__device__ inline void log_mel(const LogMelArguments& args) {
  constexpr int kPerLane = kLongestDft / kWarp;
  __shared__ float2 roots[kLongestDft];
  __shared__ float2 twiddles[kBlock];
  __shared__ float2 buffers[kBlockWarps][2][kLongestDft / 2];
  const MelTables& tables = *args.tables;
  const auto* filters = reinterpret_cast<const float*>(args.tables + 1);
  const Span frames = args.frames[blockIdx.y];
  const Span clip = args.clips[blockIdx.y];
  for (int i = threadIdx.x; i < kLongestDft; i += kBlock) {
    roots[i] = {tables.roots[i][0], tables.roots[i][1]};
  }
  const int half = args.dft_size / 2;
  const bool is_long = half == LongFft::kSize;
  const float* root = tables.roots[is_long ? LongFft::root_of_twiddle(threadIdx.x)
                                           : ShortFft::root_of_twiddle(threadIdx.x)];
  twiddles[threadIdx.x] = {root[0], root[1]};
  __syncthreads();
  await_inputs();

  const int lane = lane_index();
  float2* const data = buffers[warp_index()][0];
  float2* const spare = buffers[warp_index()][1];
  const int t = blockIdx.x * kBlockWarps + warp_index();
  if (t >= frames.length) return;
  const float* samples = args.samples + clip.start + t * kHopSamples;
  const int available = min(kFrameSamples, clip.length - t * kHopSamples);
  float raw[kPerLane];
  float sum = 0;
#pragma unroll
  for (int j = 0; j < kPerLane; ++j) {
    const int i = lane + j * kWarp;
    sum += raw[j] = j * kWarp < kFrameSamples && i < available ? samples[i] : 0;
  }
  const float mean = args.remove_mean != 0 ? across_lanes(sum, Sum()) / kFrameSamples : 0;
#pragma unroll
  for (int j = 0; j < kPerLane; ++j) {
    const int i = lane + j * kWarp;
    float value = 0;
    if (j * kWarp < kFrameSamples) {
      const float before = __shfl_sync(~0U, lane == kWarp - 1 ? raw[max(j - 1, 0)] : raw[j],
                                       j == 0 && lane == 0 ? 0 : (lane + kWarp - 1) % kWarp);
      const float emphasised = (raw[j] - mean) - args.preemphasis * (before - mean);
      if (i < kFrameSamples) value = emphasised * tables.window[i];
    }
    reinterpret_cast<float*>(data + fft_place(i / 2))[i % 2] = value;
  }
  __syncwarp();

  if (is_long) {
    LongFft::run(data, spare, roots, twiddles);
  } else {
    ShortFft::run(data, spare, roots, twiddles);
  }
  auto* const power = reinterpret_cast<float*>(spare);
  for (int k = lane; k <= half; k += kWarp) {
    const float2 a = data[fft_place(k == half ? 0 : k)];
    const float2 b = data[fft_place(k == 0 ? 0 : half - k)];
    const float2 odd = times({a.y + b.y, b.x - a.x}, roots[k]);
    const float2 twice = {a.x + b.x + odd.x, a.y - b.y + odd.y};
    power[k] = 0.25F * (twice.x * twice.x + twice.y * twice.y);
  }
  __syncwarp();

  for (int mel = lane; mel < args.out.columns; mel += kWarp) {
    const MelTables::Run run = tables.runs[mel];
    float energy = 0;
    for (int i = 0; i < run.bins; ++i) {
      energy += filters[i * kMostMels + mel] * power[run.first_bin + i];
    }
    row_of<float>(args.out, frames.start + t)[mel] = logf(max_or_nan(energy, args.floor));
  }
}

// Visits the values of one of a sequence's kRangeParts parts. The grid is [parts, sequences].
template <class Visit>
__device__ void for_each_in_part(const RangeArguments& args, Visit visit) {
  const Span span = args.spans[blockIdx.y];
  const int rows = (span.length + kRangeParts - 1) / kRangeParts;
  const int first = blockIdx.x * rows;
  const int count = min(rows, span.length - first) * args.x.columns;
#pragma unroll 4
  for (int i = threadIdx.x; i < count; i += kBlock) {
    visit(row_of<float>(args.x, span.start + first + i / args.x.columns)[i % args.x.columns]);
  }
}

__device__ inline void find_peaks(const RangeArguments& args) {
  await_inputs();
  float peak = -INFINITY;
  for_each_in_part(args, [&](float x) { peak = fmaxf(peak, x); });
  peak = across_block(peak, Max());
  if (threadIdx.x == 0) args.peaks[blockIdx.y * kRangeParts + blockIdx.x] = peak;
}

// x = max(x, peak - range) * scale + offset, after find_peaks.
__device__ inline void limit_range(const RangeArguments& args) {
  static_assert(kRangeParts == kWarp);
  await_inputs();
  const float least =
      across_lanes(args.peaks[blockIdx.y * kRangeParts + lane_index()], Max()) - args.range;
  for_each_in_part(args, [&](float& x) { x = max_or_nan(x, least) * args.scale + args.offset; });
}

// Row t joins `width` frames from step * t - left on, then shifts and scales them.
//   grid  [longest / 8, sequences], a warp to a row
__device__ inline void stack_frames(const StackArguments& args) {
  const Span rows = args.rows[blockIdx.y];
  const Span frames = args.frames[blockIdx.y];
  const int t = blockIdx.x * kBlockWarps + warp_index();
  await_inputs();
  if (t >= rows.length) return;
  // The row of `in` that is the row's part `index`, or -1 for zeros.
  const auto source = [&](int index) {
    const int wanted = args.step * t - args.left + index;
    const int frame = max(0, min(wanted, frames.length - 1));
    const bool exists = frames.length > 0 && (frame == wanted || args.repeat_edges != 0);
    return exists ? frames.start + frame : -1;
  };
  if (is_bf16(args.in)) {
    const int pieces = args.in.columns / 8;
    auto* const out = reinterpret_cast<uint4*>(row_of<Bf16>(args.out, rows.start + t));
#pragma unroll 4
    for (int i = lane_index(); i < args.width * pieces; i += kWarp) {
      const int row = source(i / pieces);
      const auto* from = reinterpret_cast<const uint4*>(row_of<Bf16>(args.in, max(row, 0)));
      out[i] = row >= 0 ? __ldcg(from + i % pieces) : uint4{};
    }
    return;
  }
  const auto stacked = [&](int c) {
    const int row = source(c / args.in.columns);
    const float value = row >= 0 ? row_of<float>(args.in, row)[c % args.in.columns] : 0;
    return args.scale != nullptr ? (value + args.shift[c]) * args.scale[c] : value;
  };
  fill_row(args.out.columns, stacked,
           [&](int c, float value) { set_element(args.out, rows.start + t, c, value); });
}

// out[r] (+)= table[indices[r]], a warp to a row.
__device__ inline void gather_rows(const GatherArguments& args) {
  await_inputs();
  const int row = blockIdx.x * kBlockWarps + warp_index();
  const int index = row < args.out.rows ? args.indices[row] : -1;
  if (index < 0) return;
  float* const out = row_of<float>(args.out, row);
  fill_row<20>(
      args.out.columns,
      [&](int c) { return (args.accumulate != 0 ? out[c] : 0) + element(args.table, index, c); },
      [&](int c, float value) { out[c] = value; });
}

}  // namespace harken::cuda
