// attention.cuh's result, bit for bit, for a clip or two, when time goes to each warp's walk along
// the keys. Here a block's eight warps share 16 queries of a 128-wide head: each scores and weighs
// 8 keys of a stage, and mixes 16 columns.
//   grid    [tiles of 16 rows, heads, sequences]
//   shared  three stages of keys; three of values, of which the last first holds the queries;
//           SplitNotes
// Between two barriers they score one stage, weigh the one before, and mix the one before that, so
// the three chains of instructions overlap. Four more warps copy, and run the memory block, whose
// taps and values come where the next two stages of keys would have.
#pragma once

#include "backends/cuda/kernels/attention.cuh"

namespace harken::cuda {

constexpr int kSplitHead = 128;
constexpr int kSplitStageBytes = kAttentionKeys * 2 * kSplitHead;

struct SplitNotes {
  uint8_t weights[kSplitQueries * 2 * kAttentionKeys];
  float tops[2][kSplitQueries][kBlockWarps];  // each warp's best score, in two stages
};
static_assert(6 * kSplitStageBytes + sizeof(SplitNotes) <= kSplitSharedBytes);

__device__ inline uint32_t split_keys(uint32_t stage) {
  return shared_address(dynamic_shared()) + stage % 3 * kSplitStageBytes;
}
__device__ inline uint32_t split_values(uint32_t stage) {
  return split_keys(stage) + 3 * kSplitStageBytes;
}

// The two kinds of warp meet here from different places in the code.
__device__ inline void meet_all() { meet<kSplitBlock>(0); }

// A warp's share. A lane has two neighbouring keys or columns, of its row and the one 8 below.
class SplitTile {
 public:
  __device__ SplitTile()
      : notes_(*reinterpret_cast<SplitNotes*>(dynamic_shared() + 6 * kSplitStageBytes)) {
#pragma unroll
    for (int k = 0; k < kSplitHead / 16; ++k) {
      load_fragments(queries_[k], split_values(2) + further(sixteen_rows<kSplitHead>(0), 2 * k));
    }
  }

  // Does the first kSteps of scoring `stage`, weighing the one before and mixing the one before
  // that. Keys past `length` score minus infinity, whatever lies in their place.
  template <int kSteps>
  __device__ void take_turn(int stage, int length) {
    StageWeights weights;
    if constexpr (kSteps > 2) {
      load_weights(weights);
      meet_all();  // before the next weights take their place
    }
    float scores[4] = {};
    score(scores, split_keys(stage));
    if constexpr (kSteps > 2) mix(weights, split_values(stage - 2));
    if constexpr (kSteps > 1) weigh(stage - 1);

    const int first_key = stage * kAttentionKeys + 8 * warp_index() + lane_index() % 4 * 2;
#pragma unroll
    for (int i = 0; i < 4; ++i) scores_[i] = first_key + i % 2 < length ? scores[i] : -INFINITY;
#pragma unroll
    for (int part = 0; part < 2; ++part) {
      const float top = across_lanes<4>(fmaxf(scores_[2 * part], scores_[2 * part + 1]), Max());
      if (lane_index() % 4 == 0) notes_.tops[stage & 1][row(part)][warp_index()] = top;
    }
  }

  __device__ void mix_last(int stage) {
    StageWeights weights;
    load_weights(weights);
    mix(weights, split_values(stage));
  }

  // Stores the first `count` rows.
  __device__ void finish(Bf16* out, int stride, int count) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int part = i / 2;
      const float inverse = __fdividef(1, sums_[2][2 * part]);
      const float* pair = sums_[i % 2] + 2 * part;
      store_if<1>(row(part) < count,
                  out + row(part) * stride + 16 * warp_index() + i % 2 * 8 + lane_index() % 4 * 2,
                  {pack_bf16(pair[0] * inverse, pair[1] * inverse)});
    }
  }

 private:
  using StageWeights = uint32_t[kAttentionKeys / 16][4];

  __device__ static int row(int part) { return 8 * part + lane_index() / 4; }

  __device__ void score(float (&scores)[4], uint32_t keys) const {
    const uint32_t mine =
        piece_offset<kSplitHead>(8 * warp_index() + lane_index() % 8, lane_index() / 8);
#pragma unroll
    for (int k = 0; k < kSplitHead / 16; k += 2) {
      uint32_t b[4];
      load_fragments(b, keys + further(mine, 2 * k));
      mma(scores, queries_[k], b[0], b[1]);
      mma(scores, queries_[k + 1], b[2], b[3]);
    }
  }

  __device__ void weigh(int stage) {
    float tops[2];
#pragma unroll
    for (int part = 0; part < 2; ++part) {
      const auto* all = reinterpret_cast<const float4*>(notes_.tops[stage & 1][row(part)]);
      const auto best = [](float4 x) { return fmaxf(fmaxf(x.x, x.y), fmaxf(x.z, x.w)); };
      tops[part] = fmaxf(best(all[0]), best(all[1]));
    }
#pragma unroll
    for (int part = 0; part < 2; ++part) {
      const float decay = peaks_[part].follow(tops[part]);
#pragma unroll
      for (auto& quad : sums_) quad[2 * part] *= decay, quad[2 * part + 1] *= decay;
      uint8_t* const to = notes_.weights + piece_offset<kAttentionKeys>(row(part), warp_index());
      reinterpret_cast<uint32_t*>(to)[lane_index() % 4] = pack_bf16(
          peaks_[part].weigh(scores_[2 * part]), peaks_[part].weigh(scores_[2 * part + 1]));
    }
  }

  __device__ void load_weights(StageWeights& weights) const {
#pragma unroll
    for (int k = 0; k < kAttentionKeys / 16; ++k) {
      load_fragments(weights[k], shared_address(notes_.weights) +
                                     further(sixteen_rows<kAttentionKeys>(0), 2 * k));
    }
  }

  __device__ void mix(const StageWeights& weights, uint32_t values) {
#pragma unroll
    for (int k = 0; k < kAttentionKeys / 16; ++k) {
      uint32_t b[4];
      load_fragments_transposed(
          b, values + k * 16 * 2 * kSplitHead + sixteen_rows<kSplitHead>(2 * warp_index()));
      mma(sums_[0], weights[k], b[0], b[1]);
      mma(sums_[1], weights[k], b[2], b[3]);
      mma(sums_[2], weights[k], kOnes, kOnes);
    }
  }

  SplitNotes& notes_;
  uint32_t queries_[kSplitHead / 16][4];
  float scores_[4];
  Peak<kSplitHead> peaks_[2];
  float sums_[3][4] = {};  // the last tile is the mass
};

// Each load starts two turns before it is needed. These warps come to every barrier, even that in
// the middle of a turn, but the last mixing goes on without them.
__device__ inline void feed_split_tiles(const AttentionArguments& args, Span span, int first_row,
                                        int stages) {
  const bool has_memory = args.memory.out.data != nullptr;
  MemoryTile<kSplitHead, kAttentionBlock, 4, 1> memory(args.memory, span, first_row, kSplitQueries);
  if (has_memory) memory.fetch_addends(0);
#pragma unroll 1
  for (int turn = -1; turn < stages; ++turn) {
    if (turn >= 0) {
      await_copies<1>();
      meet_all();
      if (turn >= 2) meet_all();
    }
    const int keys = turn + 2;
    if (keys < stages || (has_memory && keys > stages)) {
      stage_head<kSplitHead>(split_keys(keys), keys < stages ? args.k : args.memory.v, span,
                             keys < stages ? keys * kAttentionKeys : first_row - args.memory.left,
                             kAttentionKeys);
    } else if (has_memory) {
      memory.stage_taps(split_keys(keys));
    }
    if (turn != 0) {
      const int values = max(turn, 0);
      stage_head<kSplitHead>(split_values(values), args.memory.v, span, values * kAttentionKeys,
                             kAttentionKeys);
    }
    group_copies();
  }
  await_copies<0>();
  meet_all();
  if (stages >= 2) meet_all();
  if (has_memory) memory.convolve(split_keys(stages), split_keys(stages + 1));
}

__device__ inline void split_attention(const AttentionArguments& args) {
  const Span span = args.memory.spans[blockIdx.z];
  const Span key_span = args.key_spans[blockIdx.z];
  const int first_row = blockIdx.x * kSplitQueries;
  const int stages = (key_span.length + kAttentionKeys - 1) / kAttentionKeys;
  await_inputs();
  if (first_row >= span.length) return;
  if (threadIdx.x >= kBlock) return feed_split_tiles(args, key_span, first_row, stages);

  stage_head<kSplitHead, kBlock>(split_values(2), args.q, span, first_row, kSplitQueries);
  stage_head<kSplitHead, kBlock>(split_keys(0), args.k, key_span, 0, kAttentionKeys);
  group_copies();
  await_copies<0>();
  meet_all();
  SplitTile tile;
  tile.take_turn<1>(0, key_span.length);
  meet_all();
  tile.take_turn<2>(1, key_span.length);
#pragma unroll 1
  for (int turn = 2; turn <= stages; ++turn) {
    meet_all();
    tile.take_turn<3>(turn, key_span.length);
  }
  meet<kBlock>(1);
  tile.mix_last(stages - 1);
  tile.finish(row_of<Bf16>(args.out, span.start + first_row) + blockIdx.y * kSplitHead,
              args.out.stride, span.length - first_row);
}

}  // namespace harken::cuda
