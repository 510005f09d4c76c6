// out = finish(in W + bias) in int8 with Hopper's wgmma, for many long rows.
//   in      packed by prepare_int8, so that rows and weights alike reach shared memory by bulk
//   copies out     aligned, with whole tiles of columns; bf16, or f32 that is added to grid [any]:
//   the blocks take tiles of 128 rows by kColumns in turn shared  a ring of stages, each with 128
//   bytes of the rows and of the weights; Notes
// Three warps feed the ring, and go on to the next tile while two teams of 64 rows finish this one.
#pragma once

#include "backends/cuda/kernels/team_tile.cuh"

namespace harken::cuda {

template <int kColumns>
class StreamedProduct {
 public:
  __device__ explicit StreamedProduct(const TiledArguments& args)
      : args_(args),
        notes_(*reinterpret_cast<Notes*>(dynamic_shared() + kSlots * kSlotBytes)),
        stages_(args.weights.steps / 2),
        across_(args.weights.outputs / kColumns),
        tiles_((args.out.matrix.rows + kStreamedRows - 1) / kStreamedRows * across_) {}

  __device__ void set_up() const {
    if (threadIdx.x < kSlots) {
      set_up_barrier(&notes_.filled[threadIdx.x], 1 + 2 * kWeightTiles);
      set_up_barrier(&notes_.emptied[threadIdx.x], 2 * kTeam / kWarp);
      publish_shared();
    }
    __syncthreads();
  }

  __device__ void feed_rows() {
    feed([&](int tile, int stage) {
      const size_t index = static_cast<size_t>(tile / across_) * stages_ + stage;
      copy(0, args_.in.data, index * kRowBytes, kRowBytes);
    });
  }

  // One of each stage's two steps.
  __device__ void feed_weights(int step) {
    constexpr int kBytes = kPaddedOutputs * kStepBytes;
    feed([&](int tile, int stage) {
#pragma unroll
      for (int i = 0; i < kWeightTiles; ++i) {
        const size_t index = (tile % across_ * kWeightTiles + i) * 2 * stages_ + 2 * stage + step;
        copy(kRowBytes + (step * kWeightTiles + i) * kBytes, args_.weights.values, index * kBytes,
             kBytes);
      }
    });
  }

  __device__ void work(int team) {
    const Matrix& out = args_.out.matrix;
#pragma unroll 1
    for (int tile = blockIdx.x; tile < tiles_; tile += gridDim.x) {
      const Place place = {team, tile / across_ * kStreamedRows + team * kTeamRows,
                           tile % across_ * kColumns};
      const auto step = [&](int part) {
        return args_.in.scales[min(place.row + team_row(part), out.rows - 1)];
      };
      const float steps[] = {step(0), step(1)};
      Sums sums;
      multiply(sums, place);
      switch (args_.out.finish) {
        case Finish::kStore:
          store<Finish::kStore>(sums, steps, place);
          break;
        case Finish::kRelu:
          store<Finish::kRelu>(sums, steps, place);
          break;
        case Finish::kGelu:
          store<Finish::kGelu>(sums, steps, place);
          break;
        case Finish::kAdd:
          add(sums, steps, place);
      }
    }
  }

 private:
  static constexpr int kTeamRows = kStreamedRows / 2;
  static constexpr int kWeightTiles = kColumns / kPaddedOutputs;
  static constexpr int kRowBytes = kStreamedRows * kStageBytes;
  static constexpr int kSlotBytes = kRowBytes + kColumns * kStageBytes;
  static constexpr int kSlots = (192 << 10) / kSlotBytes;

  struct Notes {
    float scales[2][kColumns];  // of the outputs that each team is finishing
    float bias[2][kColumns];
    uint64_t filled[kSlots];
    uint64_t emptied[kSlots];
  };
  static_assert(kSlots * kSlotBytes + sizeof(Notes) <= kEndSharedBytes);

  using Sums = int[kColumns / 2];
  struct Place {
    int team;
    int row;
    int column;
  };

  __device__ uint32_t slot_address() const {
    return shared_address(dynamic_shared()) + slot_ * kSlotBytes;
  }

  __device__ void advance() {
    if (++slot_ == kSlots) slot_ = 0, parity_ ^= 1;
  }

  __device__ void copy(int to, const void* from, size_t offset, int bytes) const {
    start_bulk_copy(slot_address() + to, static_cast<const uint8_t*>(from) + offset, bytes,
                    &notes_.filled[slot_]);
  }

  template <class Copy>
  __device__ void feed(Copy copy_stage) {
#pragma unroll 1
    for (int tile = blockIdx.x; tile < tiles_; tile += gridDim.x) {
#pragma unroll 1
      for (int stage = 0; stage < stages_; ++stage, advance()) {
        await_phase(&notes_.emptied[slot_], parity_ ^ 1);
        if (lane_index() == 0) copy_stage(tile, stage);
      }
    }
  }

  // Also leaves the tile's scales and bias in the team's notes.
  __device__ void multiply(Sums& sums, const Place& place) {
    const int mine = threadIdx.x % kTeam;
    float scales[kWeightTiles];
    float bias[kWeightTiles];
#pragma unroll
    for (int i = 0; i < kWeightTiles; ++i) {
      scales[i] = __ldg(args_.weights.scales + place.column + i * kTeam + mine);
      bias[i] = __ldg(args_.weights.bias + place.column + i * kTeam + mine);
    }
    const auto start = [&](bool adds) {
      await_phase(&notes_.filled[slot_], parity_);
      const uint32_t rows = slot_address() + place.team * kTeamRows * kStepBytes;
      const uint32_t weights = slot_address() + kRowBytes;
      begin_wgmmas();
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        wgmma<8 * kStepBytes>(
            sums, rows / 16 + (i / 2 * kStreamedRows * kStepBytes) / 16 + i % 2 * 2,
            weights / 16 + (i / 2 * kColumns * kStepBytes) / 16 + i % 2 * 2, adds || i > 0);
      }
      end_wgmmas();
    };
    const auto release = [&](int slot) {
      if (lane_index() == 0) arrive_at(&notes_.emptied[slot]);
    };
    start(false);
#pragma unroll 1
    for (int stage = 1; stage < stages_; ++stage) {
      const int previous = slot_;
      advance();
      start(true);
      await_wgmmas<1>();
      release(previous);
    }
    meet<kTeam>(1 + place.team);
#pragma unroll
    for (int i = 0; i < kWeightTiles; ++i) {
      notes_.scales[place.team][i * kTeam + mine] = scales[i];
      notes_.bias[place.team][i * kTeam + mine] = bias[i];
    }
    meet<kTeam>(1 + place.team);
    await_wgmmas<0>();
    release(slot_);
    advance();
#pragma unroll
    for (int& sum : sums) pin_register(sum);
  }

  __device__ float4 value(const Sums& sums, const float (&steps)[2], int team, int part,
                          int quad) const {
    return scaled(quad_of(sums, part, quad), steps[part],
                  *reinterpret_cast<const float4*>(notes_.scales[team] + team_column(quad)),
                  *reinterpret_cast<const float4*>(notes_.bias[team] + team_column(quad)));
  }

  template <Finish kFinish>
  __device__ void store(const Sums& sums, const float (&steps)[2], const Place& place) const {
    constexpr int kRun = 4;
    const Matrix& out = args_.out.matrix;
#pragma unroll
    for (int first = 0; first < kColumns / 16; first += kRun) {
      uint4 quads[kRun];
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        quads[i] = pack_finished<kFinish>(value(sums, steps, place.team, 0, first + i),
                                          value(sums, steps, place.team, 1, first + i));
      }
      store_team_rows(out, place.row, out.rows, place.column + 16 * first, quads);
    }
  }

  __device__ void add(const Sums& sums, const float (&steps)[2], const Place& place) const {
    const Matrix& out = args_.out.matrix;
#pragma unroll
    for (int i = 0; i < kColumns / 8; ++i) {
      const int row = place.row + team_row(i % 2);
      add_in_memory(row < out.rows, row_of<float>(out, row) + place.column + team_column(i / 2),
                    value(sums, steps, place.team, i % 2, i / 2));
    }
  }

  const TiledArguments& args_;
  Notes& notes_;
  const int stages_;
  const int across_;
  const int tiles_;
  int slot_ = 0;
  uint32_t parity_ = 0;
};

template <int kColumns>
__device__ void streamed_product(const TiledArguments& args) {
  StreamedProduct<kColumns> product(args);
  product.set_up();
  if (threadIdx.x >= 2 * kTeam) {
    keep_registers<40>();
    const int feeder = __shfl_sync(~0U, warp_index() % 4, 0);
    if (feeder < 2) product.feed_weights(feeder);
    await_inputs();
    if (feeder == 2) product.feed_rows();
  } else {
    keep_registers<232>();
    await_inputs();
    product.work(team_index());
  }
}

}  // namespace harken::cuda
