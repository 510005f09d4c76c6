// attention.cuh's attention for heads of 64 columns on Hopper, with the same bits. Such heads spend
// as long on exponentials as on products, so four teams of 64 queries each go at their own pace,
// and keep both units busy. Two pairs of warps feed them keys and values.
//   grid    [tiles of `height` rows, heads, sequences]
//   shared  the queries, then a ring of stages with 64 keys and 64 values
#pragma once

#include "backends/cuda/kernels/attention.cuh"
#include "backends/cuda/kernels/team_tile.cuh"

namespace harken::cuda {

__device__ inline void teamed_attention(const AttentionArguments& args) {
  constexpr int kHead = 64;
  constexpr int kRowBytes = 2 * kHead;
  constexpr int kKeyBytes = kAttentionKeys * kRowBytes;
  constexpr int kTeamRows = 64;
  constexpr int kPair = 2 * kWarp;
  const Span span = args.memory.spans[blockIdx.z];
  const Span key_span = args.key_spans[blockIdx.z];
  const int first_row = blockIdx.x * args.height;
  if (first_row >= span.length) return await_inputs();
  const int teams = (min(args.height, span.length - first_row) + kTeamRows - 1) / kTeamRows;
  const int stages = (key_span.length + kAttentionKeys - 1) / kAttentionKeys;
  const uint32_t shared = shared_address(dynamic_shared());
  const auto ring_offset = [](uint32_t slot) {
    return kTeamedRows * kRowBytes + slot * 2 * kKeyBytes;
  };
  auto* const filled = reinterpret_cast<uint64_t*>(dynamic_shared() + ring_offset(kTeamedStages));
  uint64_t* const emptied = filled + kTeamedStages;
  if (threadIdx.x < kTeamedStages) {
    set_up_barrier(filled + threadIdx.x, kPair / kWarp);
    set_up_barrier(emptied + threadIdx.x, teams * kTeam / kWarp);
  }
  __syncthreads();
  await_inputs();
  const auto finish_own_copies = [] {
    group_copies();
    await_copies<0>();
    publish_shared();
  };

  const int team = team_index();
  if (team == kTeamedRows / kTeamRows) {
#pragma unroll 1
    for (uint32_t stage = threadIdx.x % kTeam / kPair; stage < stages; stage += kTeam / kPair) {
      const uint32_t slot = stage % kTeamedStages;
      const uint32_t keys = shared + ring_offset(slot);
      const int first_key = stage * kAttentionKeys;
      await_phase(emptied + slot, ~(stage / kTeamedStages) & 1);
      stage_head<kHead, kPair>(keys, args.k, key_span, first_key, kAttentionKeys);
      stage_head<kHead, kPair>(keys + kKeyBytes, args.memory.v, key_span, first_key,
                               kAttentionKeys);
      finish_own_copies();
      __syncwarp();
      if (lane_index() == 0) arrive_at(filled + slot);
    }
  }
  if (team >= teams) return;

  stage_head<kHead, kTeam>(shared + team * kTeamRows * kRowBytes, args.q, span,
                           first_row + team * kTeamRows, kTeamRows);
  finish_own_copies();
  meet<kTeam>(1 + team);
  const int my_first = 16 * (4 * team + warp_index() % 4);
  QueryTile<1, kHead, true> tile(dynamic_shared() + my_first * kRowBytes);
#pragma unroll 1
  for (uint32_t stage = 0; stage < stages; ++stage) {
    const uint32_t slot = stage % kTeamedStages;
    const uint32_t keys = shared + ring_offset(slot);
    await_phase(filled + slot, stage / kTeamedStages & 1);
    float scores[1][kAttentionKeys / 8][4];
    tile.score(scores, keys);
    tile.attend(scores, keys + kKeyBytes, key_span.length - stage * kAttentionKeys);
    if (lane_index() == 0) arrive_at(emptied + slot);
  }
  tile.finish(row_of<Bf16>(args.out, span.start + first_row + my_first) + blockIdx.y * kHead,
              args.out.stride, span.length - first_row - my_first);
}

}  // namespace harken::cuda
