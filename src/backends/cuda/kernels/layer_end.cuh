// All of an encoder layer that follows attention, and the next layer's first product, in int8 with
// Hopper's wgmma. A block takes 64 rows through the four products, so hidden rows never leave the
// multiprocessor, and a row costs 12 KB of memory traffic instead of 22.
//   x          [rows, 512] f32:  x += out(context);  x += down(relu(up(norm(x))))
//   context    [rows, 512] bf16
//   projected  [rows, a multiple of 256] bf16, or nothing:  next(next_norm(x))
//   grid       [rows / 64]
//   shared     eight groups of eight rows; a ring of weights; LayerEndNotes
// Three warps feed the ring. Two teams of four warps take 128 outputs each in turn, so that one
// multiplies while the other finishes. Results equal those of the separate kernels, bit for bit.
#pragma once

#include "backends/cuda/kernels/rows.cuh"

namespace harken::cuda {

constexpr int kTeam = 4 * kWarp;
constexpr int kGroupBytes = 8 * kEndHidden;
constexpr int kRingStageBytes = kPaddedOutputs * kStageBytes;

struct LayerEndNotes {
  float scales[2][kPaddedOutputs];  // of the outputs that each team is finishing
  float bias[2][kPaddedOutputs];
  float steps[kEndRows];
  uint32_t peaks[2][kEndRows];
  uint64_t filled[2][kEndStages];  // a team's own, or it could mistake the other's turn for its own
  uint64_t emptied[kEndStages];
};
static_assert(kEndRows * kEndHidden + kEndStages * kRingStageBytes + sizeof(LayerEndNotes) <=
              kEndSharedBytes);

__device__ inline uint32_t ring_stage(int slot) {
  return shared_address(dynamic_shared()) + kEndRows * kEndHidden + slot * kRingStageBytes;
}

__device__ inline LayerEndNotes& end_notes() {
  return *reinterpret_cast<LayerEndNotes*>(dynamic_shared() + kEndRows * kEndHidden +
                                           kEndStages * kRingStageBytes);
}

// A group holds, in turn, its rows in int8 as wgmma reads them, and their sums. While the rows are
// short, hidden values wait in the rest of it.
__device__ inline uint8_t* group_of(int row) { return dynamic_shared() + row / 8 * kGroupBytes; }
__device__ inline uint8_t* operand_at(int row, int byte) {
  return group_of(row) + tile_offset<8>(row % 8, byte);
}
__device__ inline int4& sums_at(int row, int column) {
  return *reinterpret_cast<int4*>(group_of(row) + row % 8 * 4 * kEndWidth +
                                  (4 * column ^ row % 2 * 64));
}

// Packed weights lie in just the order that the teams take them. One warp could not start copies
// as fast as they are used, so each of kFeeders keeps two of the ring's slots.
constexpr int kFeeders = kEndStages / 2;

__device__ inline void feed_ring(const LayerEndArguments& args, int feeder) {
  LayerEndNotes& notes = end_notes();
  int fills = 0;
  int stage = feeder;
#pragma unroll 1
  for (const Weights& weights : args.weights) {
    const auto* values = static_cast<const uint8_t*>(weights.values);
    const int per_turn = weights.steps / 2;  // a power of two
    const int stages = weights.outputs / kPaddedOutputs * per_turn;
#pragma unroll 1
    for (; stage < stages; stage += kFeeders) {
      const int slot = feeder + (fills & 1) * kFeeders;
      await_phase(&notes.emptied[slot], ~fills++ >> 1 & 1);
      if (lane_index() != 0) continue;
      start_bulk_copy(ring_stage(slot), values + stage * kRingStageBytes, kRingStageBytes,
                      &notes.filled[(stage & per_turn) != 0 ? 1 : 0][slot]);
    }
    stage -= stages;
  }
}

class EndTeam {
 public:
  __device__ explicit EndTeam(const LayerEndArguments& args)
      : args_(args),
        notes_(end_notes()),
        first_row_(blockIdx.x * kEndRows),
        team_(__shfl_sync(~0U, static_cast<int>(threadIdx.x / kTeam), 0)) {}

  __device__ void run() {
    const int first = 8 * warp_index();
    const auto row_at = [&](int r) { return min(first_row_ + first + r, args_.x.rows - 1); };
    RowWindow<Bf16, 8, 4, true> context(args_.context, first_row_ + first);
    pin_loads();
#pragma unroll
    for (int r = 0; r < 8; r += 2) {
      prefetch(row_of<float>(args_.x, row_at(r + lane_index() / 16)) + lane_index() % 16 * 32);
    }
    round_rows(context, RowNorm{}, first);
    publish_rows();
#pragma unroll 1
    for (int half = 0; half < 2; ++half) {
      add_product(args_.weights[2 * half], args_.norms[half]);
      if (half == 0) expand(args_.weights[1]);
    }
    project(args_.weights[3]);
    await_stores();
  }

 private:
  // A lane has four neighbouring columns in every 16, of two rows: see packed_row().
  using Sums = int[kPaddedOutputs / 2];
  using Pairs = uint4[8];  // those in bf16: both rows' four columns in each
  using Window = RowWindow<float, 2, 4, true>;

  __device__ int team() const { return team_; }
  __device__ static int my_row(int part) {
    return warp_index() % 4 * 16 + 8 * part + lane_index() / 4;
  }
  __device__ static int my_column(int quad) { return 16 * quad + lane_index() % 4 * 4; }
  __device__ static int4 quad_of(const Sums& sums, int part, int quad) {
    const int* first = sums + 8 * quad + 2 * part;
    return {first[0], first[1], first[4], first[5]};
  }

  __device__ static void move_pairs(Pairs& to, const Pairs& from) {
    __syncwarp();  // which keeps the caller's branch from becoming a choice for each register
#pragma unroll
    for (int quad = 0; quad < 8; ++quad) to[quad] = from[quad];
  }

  __device__ static void meet_teams() { meet<2 * kTeam>(1); }
  __device__ static void publish_rows() {
    publish_shared();
    meet_teams();
  }

  __device__ static float4 scaled(int4 sums, float step, float4 scales, float4 bias) {
    return {scaled_sum(sums.x, step, scales.x, bias.x), scaled_sum(sums.y, step, scales.y, bias.y),
            scaled_sum(sums.z, step, scales.z, bias.z), scaled_sum(sums.w, step, scales.w, bias.w)};
  }

  template <class Rows, class Norm>
  __device__ void round_rows(Rows& window, const Norm& norm, int first) const {
    const int byte = lane_index() / 16 * kStepBytes + 4 * packed_word(lane_index() % 16);
    quantize(window, norm, notes_.steps + first, [&](int r, int chunk, uint32_t word) {
      *reinterpret_cast<uint32_t*>(operand_at(first + r, byte) + 8 * kChunk * chunk) = word;
    });
  }

  // This team's next 128 outputs, over `stages` of the ring.
  __device__ void multiply(Sums& sums, int stages) {
    const auto release = [&](int slot) {
      if (lane_index() == 0) arrive_at(&notes_.emptied[slot]);
    };
    int slot = (slot_ + team() * stages) % kEndStages;
    slot_ = (slot_ + 2 * stages) % kEndStages;
    const auto start = [&](int stage, bool adds) {
      await_phase(&notes_.filled[team()][slot], parities_ >> slot & 1);
      parities_ ^= 1U << slot;
      const uint32_t rows = shared_address(dynamic_shared()) / 16 + stage * 8 * kStageBytes / 16;
      const uint32_t weights = ring_stage(slot) / 16;
      begin_wgmmas();
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        wgmma<kGroupBytes>(sums, rows + (i / 2 * 8 * kStepBytes + i % 2 * 32) / 16,
                           weights + (i / 2 * kPaddedOutputs * kStepBytes + i % 2 * 32) / 16,
                           adds || i > 0);
      }
      end_wgmmas();
    };
    start(0, false);
#pragma unroll 1
    for (int stage = 1; stage < stages; ++stage) {
      const int previous = slot;
      if (++slot == kEndStages) slot = 0;
      start(stage, true);
      await_wgmmas<1>();
      release(previous);
    }
    await_wgmmas<0>();
    release(slot);
#pragma unroll
    for (int& sum : sums) pin_register(sum);
  }

  // Calls take(quad, the first row's values, the second's) for this team's outputs in a turn.
  template <class Take>
  __device__ void take_turn(const Weights& weights, int turn, Take take) {
    const int mine = threadIdx.x % kTeam;
    const int output = (2 * turn + team()) * kPaddedOutputs + mine;
    const float scale = __ldg(weights.scales + output);
    const float bias = __ldg(weights.bias + output);
    Sums sums;
    multiply(sums, kEndWidth / kStageBytes);
    meet<kTeam>(2 + team());
    notes_.scales[team()][mine] = scale;
    notes_.bias[team()][mine] = bias;
    meet<kTeam>(2 + team());
    const float steps[] = {notes_.steps[my_row(0)], notes_.steps[my_row(1)]};
#pragma unroll
    for (int quad = 0; quad < 8; ++quad) {
      const auto scales = *reinterpret_cast<float4*>(notes_.scales[team()] + my_column(quad));
      const auto biases = *reinterpret_cast<float4*>(notes_.bias[team()] + my_column(quad));
      take(quad, scaled(quad_of(sums, 0, quad), steps[0], scales, biases),
           scaled(quad_of(sums, 1, quad), steps[1], scales, biases));
    }
  }

  // x += the product, and then x, normed and rounded, becomes the operand. The sums pass through
  // shared memory, so that a warp has whole rows.
  __device__ void add_product(const Weights& weights, const RowNorm& norm) {
    const int first = 8 * warp_index();
    await_stores();
    __syncwarp();
    Window ahead(args_.x, first_row_ + first);
    Sums sums[2];
    multiply(sums[0], weights.steps / 2);
    multiply(sums[1], weights.steps / 2);
    meet_teams();
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      const int turn = i / 16;
      sums_at(my_row(i % 2), (2 * turn + team()) * kPaddedOutputs + my_column(i / 2 % 8)) =
          quad_of(sums[turn], i % 2, i / 2 % 8);
    }
    float4 scales[4];
    float4 bias[4];
#pragma unroll
    for (int chunk = 0; chunk < 4; ++chunk) {
      scales[chunk] = __ldg(lane_quad(weights.scales, chunk));
      bias[chunk] = __ldg(lane_quad(weights.bias, chunk));
    }
    __builtin_assume(norm.gain != nullptr);
    const HeldNorm<4> held(norm);
    meet_teams();

#pragma unroll 1
    for (int top = first; top < first + 8; top += Window::kRows) {
      Window window = ahead;
      ahead = Window(args_.x, first_row_ + min(top + Window::kRows, first + 8 - Window::kRows));
      window.sweep([&](int r, int chunk, float4& x) {
        const int4 sum = sums_at(top + r, chunk * kChunk + 4 * lane_index());
        x = add_quads(x, scaled(sum, notes_.steps[top + r], scales[chunk], bias[chunk]));
      });
      __syncwarp();
      store_rows(window, top);
      round_rows(window, held, top);
    }
    await_store_sources();
    publish_rows();
  }

  // Plain stores hold up the warp's shuffles, so rows leave by way of their sums' place. The first
  // two cannot, since the rounded rows go there.
  __device__ void store_rows(Window& window, int top) const {
    float* const x = row_of<float>(args_.x, first_row_ + top);
    const int rows = args_.x.rows - first_row_ - top;
    if (top % 8 == 0) {
      return window.sweep([&](int r, int chunk, float4 quad) {
        store_quad(r < rows, x + r * args_.x.stride + chunk * kChunk + 4 * lane_index(), quad);
      });
    }
    auto* const staged = reinterpret_cast<float4(*)[kEndWidth / 4]>(&sums_at(top, 0));
    window.sweep(
        [&](int r, int chunk, float4 quad) { staged[r][chunk * kWarp + lane_index()] = quad; });
    publish_shared();
    __syncwarp();
#pragma unroll
    for (int r = 0; r < Window::kRows; ++r) {
      if (lane_index() == 0 && r < rows)
        start_store(x + r * args_.x.stride, shared_address(staged[r]), 4 * kEndWidth);
    }
  }

  // relu(up(rows)), rounded, becomes the operand. A row's scale is known only after its last value,
  // and 64 rows of bf16 are 256 KB, so five turns' values wait in registers and three in the
  // groups.
  __device__ void expand(const Weights& up) {
    constexpr int kTurns = kEndHidden / (2 * kPaddedOutputs);
    constexpr int kParked = 3;
    // A turn's rounded values fill four of this lane's places, and its parked ones take eight.
    uint8_t* const mine = operand_at(my_row(0), team() * kPaddedOutputs + lane_index() % 4 * 16);
    const auto place = [&](int turn, int i) -> uint4& {
      const int step = 4 * (turn + i / 4) + i % 2;
      return *reinterpret_cast<uint4*>(mine + i / 2 % 2 * kGroupBytes + step * 8 * kStepBytes);
    };
    const auto parked = [&](int turn, int quad) -> uint4& { return place(2 + 2 * turn, quad); };
    uint32_t peaks[2] = {};
    const auto activate = [&](float4 a, float4 b) {
      const uint4 pairs = {pack_relu(a.x, a.y), pack_relu(a.z, a.w), pack_relu(b.x, b.y),
                           pack_relu(b.z, b.w)};
      peaks[0] = max_pairs(peaks[0], max_pairs(pairs.x, pairs.y));
      peaks[1] = max_pairs(peaks[1], max_pairs(pairs.z, pairs.w));
      return pairs;
    };
    // The turns share their code, since fetching instructions costs more than moving registers.
    Pairs held[kTurns - kParked] = {};
    Pairs& latest = held[kTurns - kParked - 1];
#pragma unroll 1
    for (int turn = 0; turn < kTurns; ++turn) {
      take_turn(up, turn, [&](int quad, float4 a, float4 b) { latest[quad] = activate(a, b); });
      if (turn < kParked) {
#pragma unroll
        for (int quad = 0; quad < 8; ++quad) parked(turn, quad) = latest[quad];
      }
#pragma unroll
      for (int i = kParked; i < kTurns - 1; ++i) {
        if (turn == i) move_pairs(held[i - kParked], latest);
      }
    }

#pragma unroll
    for (int part = 0; part < 2; ++part) {
      const uint32_t peak = larger_half(across_lanes<4>(peaks[part], max_pairs));
      if (lane_index() % 4 == 0) notes_.peaks[team()][my_row(part)] = peak;
    }
    meet_teams();
    float inverses[2];
#pragma unroll
    for (int part = 0; part < 2; ++part) {
      const int row = my_row(part);
      const float peak = __uint_as_float(max(notes_.peaks[0][row], notes_.peaks[1][row]));
      inverses[part] = inverse_step_of(peak);
      if (team() == 0 && lane_index() % 4 == 0) notes_.steps[row] = step_of(peak);
    }
#pragma unroll 1
    for (int turn = 0; turn < kTurns; ++turn) {
      Pairs pairs;
#pragma unroll
      for (int quad = 0; quad < 8; ++quad) pairs[quad] = parked(min(turn, kParked - 1), quad);
#pragma unroll
      for (int i = kParked; i < kTurns; ++i) {
        if (turn == i) move_pairs(pairs, held[i - kParked]);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const auto word = [&](int quad) {
          const uint4 both = pairs[i % 2 * 4 + quad];
          return round_to_int8(widen(i < 2 ? uint2{both.x, both.y} : uint2{both.z, both.w}),
                               inverses[i / 2]);
        };
        place(turn, i) = {word(0), word(1), word(2), word(3)};
      }
    }
    publish_rows();
  }

  __device__ void project(const Weights& next) {
    const Matrix& out = args_.projected;
    const int row = first_row_ + my_row(0);
#pragma unroll 1
    for (int turn = 0; turn < next.outputs / (2 * kPaddedOutputs); ++turn) {
      Pairs pairs;
      take_turn(next, turn, [&](int quad, float4 a, float4 b) {
        pairs[quad] = {pack_bf16(a.x, a.y), pack_bf16(a.z, a.w), pack_bf16(b.x, b.y),
                       pack_bf16(b.z, b.w)};
      });
      // Two lanes trade halves, so that each stores 16 bytes.
      const bool odd = lane_index() % 2 != 0;
      Bf16* const first =
          row_of<Bf16>(out, row) + (2 * turn + team()) * kPaddedOutputs + (odd ? 12 : 0);
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const auto half = [&](int quad) {
          return i % 2 == 0 ? uint2{pairs[quad].x, pairs[quad].y}
                            : uint2{pairs[quad].z, pairs[quad].w};
        };
        const uint2 low = half(i / 2 * 2);
        const uint2 high = half(i / 2 * 2 + 1);
        const uint2 got = {__shfl_xor_sync(~0U, odd ? low.x : high.x, 1),
                           __shfl_xor_sync(~0U, odd ? low.y : high.y, 1)};
        store_if<4>(
            row + i % 2 * 8 < out.rows, first + i % 2 * 8 * out.stride + my_column(i / 2 * 2),
            {odd ? got.x : low.x, odd ? got.y : low.y, odd ? high.x : got.x, odd ? high.y : got.y});
      }
    }
  }

  const LayerEndArguments& args_;
  LayerEndNotes& notes_;
  const int first_row_;
  const int team_;  // from a shuffle, which tells the compiler that the whole warp has one value
  int slot_ = 0;    // where the next pair of turns starts in the ring
  uint32_t parities_ = 0;  // a bit for each of this team's `filled` barriers
};

__device__ inline void layer_end(const LayerEndArguments& args) {
  if (threadIdx.x < kEndStages) {
    LayerEndNotes& notes = end_notes();
    set_up_barrier(&notes.filled[0][threadIdx.x], 1);
    set_up_barrier(&notes.filled[1][threadIdx.x], 1);
    set_up_barrier(&notes.emptied[threadIdx.x], kTeam / kWarp);
    publish_shared();
  }
  __syncthreads();
  if (threadIdx.x >= 2 * kTeam) {
    keep_registers<24>();
    const int feeder = __shfl_sync(~0U, warp_index() % 4, 0);
    if (feeder < kFeeders) feed_ring(args, feeder);
    await_inputs();
  } else {
    keep_registers<240>();
    await_inputs();
    EndTeam(args).run();
  }
}

}  // namespace harken::cuda
