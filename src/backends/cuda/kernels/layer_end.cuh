// All of an encoder layer that follows attention, and the next layer's first product, in int8 with
// Hopper's wgmma. A block takes 64 rows through the four products, so hidden rows never leave the
// multiprocessor, and a row costs 12 KB of memory traffic instead of 22.
//   x          [rows, 512] f32:  x += out(context);  x += down(activation(up(norm(x))))
//   context    [rows, 512] bf16
//   projected  [rows, a multiple of 256] bf16, or nothing:  next(next_norm(x))
//   grid       [rows / 64]
//   shared     eight groups of eight rows; a ring of weights; LayerEndNotes
// Three warps feed the ring. Two teams of four warps take 128 outputs each in turn, so that one
// multiplies while the other finishes. Results equal those of the separate kernels, bit for bit.
#pragma once

#include "backends/cuda/kernels/team_tile.cuh"

namespace harken::cuda {

constexpr int kGroupBytes = 8 * kEndHidden;
constexpr int kShortStages = kEndWidth / kStageBytes;
constexpr int kRingStageBytes = kPaddedOutputs * kStageBytes;

struct LayerEndNotes {
  float scales[2][kPaddedOutputs];  // of the outputs that each team is finishing
  float bias[2][kPaddedOutputs];
  float steps[kEndRows];
  float shares[2][kEndRows];       // each team's, of a row's sum or peak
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

// A group holds its rows in int8, as wgmma reads them. While the rows are short, hidden values or
// a norm wait in the rest of it.
__device__ inline uint8_t* group_of(int row) { return dynamic_shared() + row / 8 * kGroupBytes; }
__device__ inline uint8_t* operand_at(int row, int byte) {
  return group_of(row) + tile_offset<8>(row % 8, byte);
}
struct NormNotes {
  float4 gain_and_bias[2 * kEndWidth / 4];
  float squares[2][kEndRows];
};

__device__ inline NormNotes& norm_notes() {
  return *reinterpret_cast<NormNotes*>(dynamic_shared() + 8 * kEndWidth);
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
      uint64_t* const filled = &notes.filled[(stage & per_turn) != 0 ? 1 : 0][slot];
      start_bulk_copy(ring_stage(slot), values + stage * kRingStageBytes, kRingStageBytes, filled);
    }
    stage -= stages;
  }
}

template <Finish kActivation>
class EndTeam {
 public:
  __device__ explicit EndTeam(const LayerEndArguments& args)
      : args_(args), notes_(end_notes()), first_row_(blockIdx.x * kEndRows), team_(team_index()) {}

  __device__ void run() {
    round_context();
#pragma unroll 1
    for (int half = 0; half < 2; ++half) {
      add_product(args_.weights[2 * half], args_.norms[half]);
      if (half == 0) expand(args_.weights[1]);
    }
    project(args_.weights[3]);
  }

 private:
  using Sums = int[kPaddedOutputs / 2];
  using Pairs = uint4[8];      // those in bf16: both rows' four columns in each
  using Share = float4[2][8];  // those in f32, for each row

  __device__ int team() const { return team_; }
  __device__ int first_output(int turn) const { return (2 * turn + team()) * kPaddedOutputs; }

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

  // Combines each of this lane's two values with the other team's for the same row.
  template <class Combine>
  __device__ void join_teams(float (&values)[2], float (&shares)[2][kEndRows],
                             Combine combine) const {
#pragma unroll
    for (int part = 0; part < 2; ++part) {
      if (lane_index() % 4 == 0) shares[team()][team_row(part)] = values[part];
    }
    meet_teams();
#pragma unroll
    for (int part = 0; part < 2; ++part) {
      values[part] = combine(values[part], shares[1 - team()][team_row(part)]);
    }
  }

  // From the team's peaks of this lane's rows to the rows' inverse steps.
  __device__ void choose_steps(float (&peaks)[2]) const {
    join_teams(peaks, notes_.shares, max_or_nan);
#pragma unroll
    for (int part = 0; part < 2; ++part) {
      if (team() == 0 && lane_index() % 4 == 0) notes_.steps[team_row(part)] = step_of(peaks[part]);
      peaks[part] = inverse_step_of(peaks[part]);
    }
  }

  // A turn's rounded values fill four places of this lane's: two steps of each row.
  __device__ uint4& place(int turn, int i) const {
    uint8_t* const mine = operand_at(team_row(0), team() * kPaddedOutputs + lane_index() % 4 * 16);
    const int step = 4 * (turn + i / 4) + i % 2;
    return *reinterpret_cast<uint4*>(mine + i / 2 % 2 * kGroupBytes + step * 8 * kStepBytes);
  }

  __device__ void round_context() const {
    const int first = 8 * warp_index();
    RowWindow<Bf16, 8, 4, true> context(args_.context, first_row_ + first);
    pin_loads();
#pragma unroll
    for (int r = 0; r < 8; r += 2) {
      const int row = min(first_row_ + first + r + lane_index() / 16, args_.x.rows - 1);
      prefetch(row_of<float>(args_.x, row) + lane_index() % 16 * 32);
    }
    quantize(context, RowNorm{}, notes_.steps + first, [&](int r, int chunk, uint32_t word) {
      *reinterpret_cast<uint32_t*>(operand_at(first + r, packed_lane_byte()) + 8 * kChunk * chunk) =
          word;
    });
    publish_rows();
  }

  // This team's next 128 outputs, over `stages` of the ring. meanwhile() runs during the last.
  template <class Work>
  __device__ void multiply(Sums& sums, int stages, Work meanwhile) {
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
    meanwhile();
    await_wgmmas<0>();
    release(slot);
#pragma unroll
    for (int& sum : sums) pin_register(sum);
  }

  // Calls take(quad, the first row's values, the second's) for this team's outputs in a turn.
  template <class Take>
  __device__ void take_turn(const Weights& weights, int stages, int turn, Take take) {
    const int mine = threadIdx.x % kTeam;
    const float scale = __ldg(weights.scales + first_output(turn) + mine);
    const float bias = __ldg(weights.bias + first_output(turn) + mine);
    Sums sums;
    multiply(sums, stages, [&] {
      meet<kTeam>(2 + team());
      notes_.scales[team()][mine] = scale;
      notes_.bias[team()][mine] = bias;
      meet<kTeam>(2 + team());
    });
    const float steps[] = {notes_.steps[team_row(0)], notes_.steps[team_row(1)]};
#pragma unroll
    for (int quad = 0; quad < 8; ++quad) {
      const auto scales = *reinterpret_cast<float4*>(notes_.scales[team()] + team_column(quad));
      const auto biases = *reinterpret_cast<float4*>(notes_.bias[team()] + team_column(quad));
      take(quad, scaled(quad_of(sums, 0, quad), steps[0], scales, biases),
           scaled(quad_of(sums, 1, quad), steps[1], scales, biases));
    }
  }

  // Calls visit(whether the row exists, its place in x, the quad) for a turn's share of x.
  template <class Visit>
  __device__ void visit_x(Share& share, int turn, Visit visit) const {
#pragma unroll
    for (int part = 0; part < 2; ++part) {
      const int row = first_row_ + team_row(part);
      float* const first = row_of<float>(args_.x, min(row, args_.x.rows - 1)) + first_output(turn);
#pragma unroll
      for (int quad = 0; quad < 8; ++quad) {
        visit(row < args_.x.rows, first + team_column(quad), share[part][quad]);
      }
    }
  }

  // RowSum's total of each row, where add(part, quad, sum) takes in one quad.
  template <class Add>
  __device__ void sum_rows(float (&totals)[2], const Share (&x)[2], float (&shares)[2][kEndRows],
                           Add add) const {
#pragma unroll
    for (int part = 0; part < 2; ++part) {
      const auto of = [&](int quad) {
        return add(part, x[1][part][quad], add(part, x[0][part][quad], 0.0F));
      };
      const float even = (of(0) + of(4)) + (of(2) + of(6));
      totals[part] = across_lanes<4>(even + ((of(1) + of(5)) + (of(3) + of(7))), Sum());
    }
    join_teams(totals, shares, Sum());
  }

  // x += the product, and then x, normed and rounded, becomes the operand. It all stays in the
  // sums' layout, so that only the last quarter of the adding has no product to hide behind.
  __device__ void add_product(const Weights& weights, const RowNorm& norm) {
    constexpr int kQuads = kEndWidth / 4;
    const float4 norm_quad = __ldg(
        reinterpret_cast<const float4*>(team() == 0 ? norm.gain : norm.bias) + threadIdx.x % kTeam);
    Share x[2];
#pragma unroll
    for (int turn = 0; turn < 2; ++turn) {
      visit_x(x[turn], turn, [](bool, const float* from, float4& quad) {
        quad = *reinterpret_cast<const float4*>(from);
      });
      pin_loads();
      take_turn(weights, weights.steps / 2, turn, [&](int quad, float4 a, float4 b) {
        x[turn][0][quad] = add_quads(x[turn][0][quad], a);
        x[turn][1][quad] = add_quads(x[turn][1][quad], b);
      });
      visit_x(x[turn], turn, store_quad);
    }

    float means[2];
    sum_rows(means, x, notes_.shares,
             [](int, float4 quad, float sum) { return add_values(quad, sum); });
    for (float& mean : means) mean = __fmul_rn(mean, 1.0F / kEndWidth);
    NormNotes& staged = norm_notes();
    staged.gain_and_bias[threadIdx.x] = norm_quad;
    float factors[2];
    sum_rows(factors, x, staged.squares,
             [&](int part, float4 quad, float sum) { return add_squares(quad, means[part], sum); });
    for (float& factor : factors) factor = inverse_deviation(factor, kEndWidth, norm.epsilon);

    Share normed[2];
    float peaks[2] = {};
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      const int turn = i / 16;
      const int part = i % 2;
      const int quad = i / 2 % 8;
      const float4* gain = staged.gain_and_bias + (first_output(turn) + team_column(quad)) / 4;
      normed[turn][part][quad] =
          normalised(x[turn][part][quad], means[part], factors[part], gain[0], gain[kQuads]);
      peaks[part] = max_magnitude(normed[turn][part][quad], peaks[part]);
    }
    for (float& peak : peaks) peak = across_lanes<4>(peak, max_or_nan);
    choose_steps(peaks);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int part = i / 2 % 2;
      const auto word = [&](int quad) {
        return round_to_int8(normed[i / 4][part][i % 2 * 4 + quad], peaks[part]);
      };
      place(i / 4, i % 4) = {word(0), word(1), word(2), word(3)};
    }
    publish_rows();
  }

  // activation(up(rows)), rounded, becomes the operand. A row's scale is known only after its last
  // value, and 64 rows of bf16 are 256 KB, so five turns' values wait in registers and three in the
  // groups.
  __device__ void expand(const Weights& up) {
    constexpr int kTurns = kEndHidden / (2 * kPaddedOutputs);
    constexpr int kParked = 3;
    const auto parked = [&](int turn, int quad) -> uint4& { return place(2 + 2 * turn, quad); };
    Activator<kActivation> activate;
    // The turns share their code, since fetching instructions costs more than moving registers.
    Pairs held[kTurns - kParked] = {};
    Pairs& latest = held[kTurns - kParked - 1];
#pragma unroll 1
    for (int turn = 0; turn < kTurns; ++turn) {
      take_turn(up, kShortStages, turn,
                [&](int quad, float4 a, float4 b) { latest[quad] = activate(a, b); });
      if (turn < kParked) {
#pragma unroll
        for (int quad = 0; quad < 8; ++quad) parked(turn, quad) = latest[quad];
      }
#pragma unroll
      for (int i = kParked; i < kTurns - 1; ++i) {
        if (turn == i) move_pairs(held[i - kParked], latest);
      }
    }

    float inverses[] = {__uint_as_float(activate.peak(0)), __uint_as_float(activate.peak(1))};
    choose_steps(inverses);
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
      for (int i = 0; i < 4; ++i)
        place(turn, i) = round_step(pairs + i % 2 * 4, i / 2, inverses[i / 2]);
    }
    publish_rows();
  }

  __device__ void project(const Weights& next) {
#pragma unroll 1
    for (int turn = 0; turn < next.outputs / (2 * kPaddedOutputs); ++turn) {
      Pairs pairs;
      take_turn(next, kShortStages, turn,
                [&](int quad, float4 a, float4 b) { pairs[quad] = pack_rows(a, b); });
      store_team_rows(args_.projected, first_row_, args_.x.rows, first_output(turn), pairs);
    }
  }

  const LayerEndArguments& args_;
  LayerEndNotes& notes_;
  const int first_row_;
  const int team_;
  int slot_ = 0;           // where the next pair of turns starts in the ring
  uint32_t parities_ = 0;  // a bit for each of this team's `filled` barriers
};

template <Finish kActivation>
__device__ void layer_end(const LayerEndArguments& args) {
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
    EndTeam<kActivation>(args).run();
  }
}

}  // namespace harken::cuda
