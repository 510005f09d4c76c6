// layer_end.cuh's result, bit for bit, for a clip or two, when time goes to launches and to each
// multiprocessor's loads. A cluster of eight blocks takes up to 40 rows, each block multiplies them
// by an eighth of the weights, and results pass between their shared memories.
//   grid    [8 × tiles of `height` rows], in clusters of 8
//   shared  five slots of weights; the rows in int8; sums for this block's own rows; ClusterNotes
// The weights come in units of 64 outputs by 512 inputs, and a team of four warps takes at most one
// unit of each product. Row r's x stays in a warp of block r % 8, which is sent the row's sums, and
// sends it back normed and rounded. Two neighbouring blocks share their 512 hidden columns, which
// moves the fewest bytes: a block can send only 18 a clock.
#pragma once

#include "backends/cuda/kernels/team_tile.cuh"

namespace harken::cuda {

constexpr int kUnitOutputs = 64;
constexpr int kUnitSteps = kEndWidth / kStepBytes;
constexpr int kUnitStepBytes = kUnitOutputs * kStepBytes;
constexpr int kUnitSlots = 5;
constexpr int kClusterTeams = kSplitEndBlock / kTeam;
constexpr int kOwnRows = kSplitEndRows / kSplitEndBlocks;
constexpr int kHiddenParts = kEndHidden / kEndWidth;

// The first unit of each product.
constexpr int kUpUnit = 1;
constexpr int kDownUnit = kUpUnit + kClusterTeams;
constexpr int kNextUnit = kDownUnit + kClusterTeams;
constexpr int kMostUnits = kNextUnit + kClusterTeams;

// What a block waits for, in turn. Each has a barrier that is used once.
enum Delivery {
  kContextRows,
  kOutSums,
  kNormedRows,
  kPeaks,
  kHiddenRows,
  kDownSums,
  kNextRows,
  kDeliveries
};

struct ClusterMemory {
  uint8_t slots[kUnitSlots][kUnitSteps * kUnitStepBytes];
  // Groups of eight. A wgmma reads on into `sums`, for rows whose results nobody wants.
  uint8_t rows[kSplitEndRows / 8][8 * kEndWidth];
  int4 sums[kHiddenParts][kOwnRows][kEndWidth / 4];
  uint32_t peaks[kSplitEndBlocks * kClusterTeams][24];  // from each team, of a lane's two rows
  float steps[kEndRows];
  uint64_t delivered[kDeliveries];
  uint64_t filled[kMostUnits];
};
static_assert(sizeof(ClusterMemory) <= kEndSharedBytes);

class ClusterTeam {
 public:
  __device__ explicit ClusterTeam(const LayerEndArguments& args)
      : args_(args),
        memory_(*reinterpret_cast<ClusterMemory*>(dynamic_shared())),
        first_row_(blockIdx.x / kSplitEndBlocks * args.height),
        count_(min(args.height, args.x.rows - first_row_)),
        team_(team_index()) {}

  __device__ void run() {
    set_up();
    if (team_ < 2) fetch(team_);
    await_inputs();
    await_cluster();

    float context_step = 0;
    if (owns_row()) {
      RowWindow<Bf16, 1, kEndWidth / kChunk, true> context(args_.context, first_row_ + own_row());
      x_ = {args_.x, first_row_ + own_row()};
      context_step = share_row(context, RowNorm{}, kContextRows);
    }
    await(kContextRows);
    publish_shared();
    // Any sooner, these weights would hold up the rows.
    if (team_ != 1) fetch(team_ == 0 ? kUnitSlots - 1 : team_);
    Sums sums;
    if (team_ == 0) {
      multiply(sums, 0);
      send_sums(sums, 0, first_output(0), kOutSums);
    }
    if (owns_row()) add_sums<1>(0, kOutSums, context_step);
    expand();
    multiply(sums, kDownUnit + team_);
    send_sums(sums, rank() / 2, first_output(kDownUnit + team_), kDownSums);
    if (owns_row()) {
      add_sums<kHiddenParts>(1, kDownSums, own_hidden_step());
      float* const x = row_of<float>(args_.x, first_row_ + own_row()) + 4 * lane_index();
      x_.sweep([&](int, int chunk, float4 quad) { store_quad(true, x + chunk * kChunk, quad); });
    }
    if (team_ < next_units()) project();
  }

 private:
  using Sums = int[kUnitOutputs / 2];
  using Quads = uint4[kUnitOutputs / 16];
  using Row = RowWindow<float, 1, kEndWidth / kChunk, true>;

  __device__ static int rank() { return blockIdx.x % kSplitEndBlocks; }
  __device__ int next_units() const {
    return args_.weights[3].outputs / (kSplitEndBlocks * kUnitOutputs);
  }
  __device__ bool has_rows() const { return warp_index() % 4 * 16 < count_; }

  // The first team is busy with `out` when the owners could be fetching what they need.
  __device__ static int own_index() { return warp_index() - 4; }
  __device__ static int own_row() { return own_index() * kSplitEndBlocks + rank(); }
  __device__ bool owns_row() const { return own_index() >= 0 && own_row() < count_; }

  __device__ uint8_t* row_at(int row, int byte) const {
    return memory_.rows[row / 8] + tile_offset<8>(row % 8, byte);
  }
  __device__ void await(Delivery delivery) const { await_phase(&memory_.delivered[delivery], 0); }

  __device__ int bytes_of(int delivery) const {
    const int own_bytes = (count_ - rank() + kSplitEndBlocks - 1) / kSplitEndBlocks * 4 * kEndWidth;
    return delivery == kOutSums      ? own_bytes
           : delivery == kDownSums   ? own_bytes * kHiddenParts
           : delivery == kPeaks      ? (count_ + 15) / 16 * 32 * kSplitEndBlocks * kClusterTeams
           : delivery == kHiddenRows ? count_ * kEndWidth / 2
                                     : count_ * (kEndWidth + 4);
  }

  __device__ void set_up() const {
    if (threadIdx.x < kMostUnits) set_up_barrier(&memory_.filled[threadIdx.x], kUnitSteps);
    if (threadIdx.x < kDeliveries) set_up_barrier(&memory_.delivered[threadIdx.x], 1);
    publish_shared();
    __syncthreads();
    if (threadIdx.x < kDeliveries)
      expect_bytes(&memory_.delivered[threadIdx.x], bytes_of(threadIdx.x));
    __syncwarp();
    arrive_at_cluster();
  }

  __device__ int first_output(int unit) const {
    return kUnitOutputs * (unit < kUpUnit     ? rank()
                           : unit < kDownUnit ? rank() * kClusterTeams + unit - kUpUnit
                           : unit < kNextUnit ? rank() % 2 * kClusterTeams + unit - kDownUnit
                                              : rank() * next_units() + unit - kNextUnit);
  }

  // A team's last warp has no rows, so it starts the copies.
  __device__ void fetch(int unit) const {
    if (warp_index() % 4 != 3) return;
    const int product = (unit + kClusterTeams - kUpUnit) / kClusterTeams;
    const Weights& weights = args_.weights[product];
    const int output = first_output(unit);
    const int step = (product == 2 ? rank() / 2 * kUnitSteps : 0) + lane_index();
    const int offset =
        (output / kPaddedOutputs * weights.steps + step) * kPaddedOutputs + output % kPaddedOutputs;
    if (lane_index() < kUnitSteps) {
      start_bulk_copy(
          shared_address(memory_.slots[unit % kUnitSlots]) + lane_index() * kUnitStepBytes,
          static_cast<const uint8_t*>(weights.values) + offset * kStepBytes, kUnitStepBytes,
          &memory_.filled[unit]);
    }
    __syncwarp();
  }

  __device__ void multiply(Sums& sums, int unit) const {
    const uint32_t rows = shared_address(memory_.rows) / 16;
    const uint32_t weights = shared_address(memory_.slots[unit % kUnitSlots]) / 16;
    await_phase(&memory_.filled[unit], 0);
    begin_wgmmas();
#pragma unroll
    for (int i = 0; i < 2 * kUnitSteps; ++i) {
      wgmma<8 * kEndWidth>(sums, rows + (i / 2 * 8 * kStepBytes + i % 2 * 32) / 16,
                           weights + (i / 2 * kUnitStepBytes + i % 2 * 32) / 16, i > 0);
    }
    end_wgmmas();
    await_wgmmas<0>();
#pragma unroll
    for (int& sum : sums) pin_register(sum);
    if (unit + kUnitSlots >= kNextUnit + next_units()) return;
    meet<kTeam>(1 + team_);
    fetch(unit + kUnitSlots);
  }

  __device__ void send_sums(const Sums& sums, int part, int first_column, Delivery delivery) const {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int row = team_row(i / 4);
      if (row >= count_) break;
      const auto [x, y, z, w] = quad_of(sums, i / 4, i % 4);
      const uint4 quad = {static_cast<uint32_t>(x), static_cast<uint32_t>(y),
                          static_cast<uint32_t>(z), static_cast<uint32_t>(w)};
      send(row % kSplitEndBlocks,
           &memory_.sums[part][row / kSplitEndBlocks][(first_column + team_column(i % 4)) / 4],
           quad, &memory_.delivered[delivery]);
    }
    __syncwarp();
  }

  // x += the product, for this warp's own row, which then goes to every block for the next one.
  template <int kParts>
  __device__ void add_sums(int half, Delivery delivery, float step) {
    constexpr int kChunks = kEndWidth / kChunk;
    const Weights& weights = args_.weights[2 * half];
    float4 scales[kChunks];
    float4 bias[kChunks];
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      scales[chunk] = *lane_quad(weights.scales, chunk);
      bias[chunk] = *lane_quad(weights.bias, chunk);
    }
    __builtin_assume(args_.norms[half].gain != nullptr);
    const HeldNorm<kChunks> norm(args_.norms[half]);
    pin_loads();
    await(delivery);
    x_.sweep([&](int, int chunk, float4& x) {
      int4 sum = {};
#pragma unroll
      for (int part = 0; part < kParts; ++part) {
        const int4 more = memory_.sums[part][own_index()][chunk * kWarp + lane_index()];
        sum = {sum.x + more.x, sum.y + more.y, sum.z + more.z, sum.w + more.w};
      }
      x = add_quads(x, scaled(sum, step, scales[chunk], bias[chunk]));
    });
    if (half == 1 && next_units() == 0) return;

    Row normed = x_;
    share_row(normed, norm, half == 0 ? kNormedRows : kNextRows);
  }

  // Rounds this warp's own row, sends it to every block, and returns its step. It passes through
  // its sums' place, so that a lane gets 16 bytes in a row.
  template <class Window, class Norm>
  __device__ float share_row(Window& row, const Norm& norm, Delivery delivery) const {
    auto* const rounded = reinterpret_cast<uint8_t*>(memory_.sums[0][own_index()]);
    auto* const its_step = reinterpret_cast<float*>(rounded + kEndWidth);
    __syncwarp();
    quantize(row, norm, its_step, [&](int, int chunk, uint32_t word) {
      *reinterpret_cast<uint32_t*>(rounded + chunk * kChunk + packed_lane_byte()) = word;
    });
    __syncwarp();
    const uint4 piece = reinterpret_cast<const uint4*>(rounded)[lane_index()];
    const float step = *its_step;
    __syncwarp();
    uint64_t* const barrier = &memory_.delivered[delivery];
    if (lane_index() < kSplitEndBlocks) {
      send(lane_index(), &memory_.steps[own_row()], __float_as_uint(step), barrier);
    }
#pragma unroll
    for (int i = 1; i <= kSplitEndBlocks; ++i) {
      send((rank() + i) % kSplitEndBlocks, row_at(own_row(), 16 * lane_index()), piece, barrier);
    }
    return step;
  }

  // quads = finish(this team's values of a product whose rows are on their way).
  template <class Finish>
  __device__ void take_unit(Quads& quads, const Weights& weights, int unit, Delivery rows,
                            Finish&& finish) const {
    float4 scales[kUnitOutputs / 16];
    float4 bias[kUnitOutputs / 16];
#pragma unroll
    for (int quad = 0; quad < kUnitOutputs / 16; ++quad) {
      const int column = first_output(unit) + team_column(quad);
      scales[quad] = *reinterpret_cast<const float4*>(weights.scales + column);
      bias[quad] = *reinterpret_cast<const float4*>(weights.bias + column);
    }
    pin_loads();
    await(rows);
    publish_shared();
    Sums sums;
    multiply(sums, unit);
    if (!has_rows()) return;
    const float steps[] = {memory_.steps[team_row(0)], memory_.steps[team_row(1)]};
#pragma unroll
    for (int quad = 0; quad < kUnitOutputs / 16; ++quad) {
      quads[quad] = finish(scaled(quad_of(sums, 0, quad), steps[0], scales[quad], bias[quad]),
                           scaled(quad_of(sums, 1, quad), steps[1], scales[quad], bias[quad]));
    }
  }

  // relu(up(rows)), rounded, takes the rows' place here and in the neighbouring block.
  __device__ void expand() const {
    Quads quads;
    Activator<Finish::kRelu> activate;
    take_unit(quads, args_.weights[1], kUpUnit + team_, kNormedRows, activate);
    if (has_rows()) {
      const int pair = warp_index() % 4 * 8 + lane_index() / 4;
      const uint32_t mine = activate.peak(0) >> 16 | activate.peak(1);
#pragma unroll
      for (int i = 0; i < kSplitEndBlocks; i += 4) {
        send(i + lane_index() % 4, &memory_.peaks[rank() * kClusterTeams + team_][pair], mine,
             &memory_.delivered[kPeaks]);
      }
      await(kPeaks);
      uint32_t both = 0;
#pragma unroll
      for (int i = 0; i < kSplitEndBlocks * kClusterTeams; i += 4) {
        both = max_pairs(both, memory_.peaks[i + lane_index() % 4][pair]);
      }
      both = across_lanes<4>(both, max_pairs);
#pragma unroll
      for (int part = 0; part < 2; ++part) {
        if (team_row(part) >= count_) break;
        const uint4 piece =
            round_step(quads, part, inverse_step_of(part == 0 ? low_half(both) : high_half(both)));
        uint8_t* const to =
            row_at(team_row(part),
                   (rank() % 2 * kClusterTeams + team_) * kStepBytes + lane_index() % 4 * 16);
        send(rank() ^ 1, to, piece, &memory_.delivered[kHiddenRows]);
        *reinterpret_cast<uint4*>(to) = piece;
      }
      __syncwarp();
    }
    await(kHiddenRows);
    publish_shared();
    __syncthreads();
  }

  __device__ float own_hidden_step() const {
    const uint32_t both = memory_.peaks[lane_index()][own_row() / 16 * 8 + own_row() % 8];
    return step_of(__uint_as_float(warp_max(own_row() % 16 < 8 ? both << 16 : both & 0xFFFF0000U)));
  }

  __device__ void project() const {
    Quads quads;
    take_unit(quads, args_.weights[3], kNextUnit + team_, kNextRows, pack_rows);
    if (!has_rows()) return;
    store_team_rows(args_.projected, first_row_, first_row_ + count_,
                    first_output(kNextUnit + team_), quads);
  }

  const LayerEndArguments& args_;
  ClusterMemory& memory_;
  const int first_row_;
  const int count_;  // of the cluster's rows
  const int team_;
  Row x_;
};

__device__ inline void split_layer_end(const LayerEndArguments& args) { ClusterTeam(args).run(); }

}  // namespace harken::cuda
