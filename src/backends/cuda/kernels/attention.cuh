// Flash attention in bf16 on packed sequences, with SAN-M's memory block in the same launch.
//   q, k, v, out  [rows, heads * kHead] bf16, strided
//   grid          [tiles of up to 64 kM rows, heads, sequences]; with a memory block there are
//   twice as
//                 many tiles, and the odd ones convolve: they need bandwidth, not tensor cores
//   shared        the queries, then two stages of 64 keys and 64 values
// Keys always come in tiles of 64 from the sequence's start, so a row's result does not depend on
// kM or on the batch. bf16 has f32's range, which the values need.
#pragma once

#include "backends/cuda/kernels/common.cuh"

namespace harken::cuda {

// The 16-byte pieces of a row are permuted so that eight rows' pieces fall in different banks.
template <int kHead>
__device__ uint32_t piece_offset(uint32_t row, uint32_t piece) {
  return row * 2 * kHead + 16 * (piece ^ row % 8);
}

// Starts to copy one head of `count` rows of a sequence. Rows outside it become zeros.
template <int kHead>
__device__ void stage_head(uint32_t to, const Matrix& from, Span span, int first, int count) {
  constexpr int kPieces = kHead / 8;
  constexpr int kRowGap = kAttentionBlock / kPieces;
  const int row = threadIdx.x / kPieces;
  const int piece = threadIdx.x % kPieces;
  const Bf16* source = row_of<Bf16>(from, span.start) + blockIdx.y * kHead + 8 * piece;
  to += piece_offset<kHead>(row, piece);
  if (first >= 0 && first + count <= span.length) {
    source += (first + row) * from.stride;
    const ptrdiff_t gap = kRowGap * from.stride;
#pragma unroll
    for (int i = 0; i < count; i += kRowGap, source += gap)
      start_copy(to + i * 2 * kHead, source, true);
    return;
  }
#pragma unroll 2
  for (int i = 0; i < count; i += kRowGap) {
    const int t = first + row + i;
    const bool inside = static_cast<unsigned>(t) < static_cast<unsigned>(span.length);
    start_copy(to + i * 2 * kHead, source + (inside ? t * from.stride : 0), inside);
  }
}

// out[t] (+)= v[t] + Σ_j taps[j] v[t + j - left] for one head's channels of `height` rows. A thread
// takes four channels, and slides a window of registers down a run of rows.
template <int kRows, int kHead>
__device__ void remember(const MemoryArguments& args, Span span, int first_row, int height) {
  constexpr int kQuads = kHead / 4;
  constexpr int kMostTaps = 32;
  uint8_t* const values = dynamic_shared();
  auto* const taps = reinterpret_cast<float4*>(values + (kRows + kMostTaps) * 2 * kHead);
  const int width = args.taps.rows;
  const int quad = threadIdx.x % kQuads;
  const int channel = blockIdx.y * kHead + 4 * quad;
  for (int j = threadIdx.x / kQuads; j < width; j += kAttentionBlock / kQuads) {
    start_copy(shared_address(taps + j * kQuads + quad), row_of<float>(args.taps, j) + channel,
               true);
  }
  await_inputs();
  stage_head<kHead>(shared_address(values), args.v, span, first_row - args.left,
                    height + (width + 15) / 16 * 16);
  const int rows = min(height, span.length - first_row);
  finish_copies();

  const auto value = [&](int row) {
    return widen(*reinterpret_cast<const uint2*>(values + piece_offset<kHead>(row, quad / 2) +
                                                 quad % 2 * 8));
  };
  for (int run = threadIdx.x / kQuads * kMemoryRun; run < rows;
       run += kAttentionBlock / kQuads * kMemoryRun) {
    float4 sums[kMemoryRun];
    float4 window[kMemoryRun];
#pragma unroll
    for (int r = 0; r < kMemoryRun; ++r) {
      sums[r] = value(run + r + args.left);
      window[r] = value(run + r);
    }
    for (int first = 0; first < width; first += kMemoryRun) {
#pragma unroll
      for (int j = 0; j < kMemoryRun; ++j) {
        if (first + j >= width) break;
        const float4 tap = taps[(first + j) * kQuads + quad];
#pragma unroll
        for (int r = 0; r < kMemoryRun; ++r) {
          sums[r] = multiply_add(tap, window[(r + j) % kMemoryRun], sums[r]);
        }
        window[j] = value(run + first + j + kMemoryRun);
      }
    }
    float* const out = row_of<float>(args.out, span.start + first_row + run) + channel;
    if (args.accumulate != 0) {
#pragma unroll
      for (int r = 0; r < kMemoryRun; ++r)
        add_if(run + r < rows, out + r * args.out.stride, sums[r]);
    } else {
#pragma unroll
      for (int r = 0; r < kMemoryRun; ++r) {
        if (run + r < rows) *reinterpret_cast<float4*>(out + r * args.out.stride) = sums[r];
      }
    }
  }
}

// The running softmax of a warp's 16 kM queries.
template <int kM, int kHead>
class QueryTile {
 public:
  __device__ explicit QueryTile(uint32_t queries) : queries_(queries) {
#pragma unroll
    for (int i = 0; i < 2 * kM; ++i) peaks_[i] = -INFINITY;
  }

  // Takes in a stage of keys and values, of which the first `count` are real.
  __device__ void attend(uint32_t keys, uint32_t values, int count) {
    float scores[kM][kKeyTiles][4] = {};
    score(scores, keys);
    if (count < kAttentionKeys) {
#pragma unroll
      for (int i = 0; i < kM * kKeyTiles * 4; ++i) {
        const int n = i / 4 % kKeyTiles;
        const int key = 8 * n + lane_index() % 4 * 2 + i % 2;
        if (key >= count) scores[i / (4 * kKeyTiles)][n][i % 4] = -INFINITY;
      }
    }
    weigh(scores);
    mix(scores, values);
  }

  // Overwrites the queries in shared memory with the results.
  __device__ void finish(uint8_t* queries) const {
#pragma unroll
    for (int part = 0; part < 2 * kM; ++part) {
      const float inverse = __fdividef(1, sums_[part / 2][kHead / 8][part % 2 * 2]);
#pragma unroll
      for (int n = 0; n < kHead / 8; ++n) {
        const float* pair = &sums_[part / 2][n][part % 2 * 2];
        uint8_t* to = queries + piece_offset<kHead>(8 * part + lane_index() / 4, n);
        reinterpret_cast<uint32_t*>(to)[lane_index() % 4] =
            pack_bf16(pair[0] * inverse, pair[1] * inverse);
      }
    }
  }

 private:
  static constexpr int kKeyTiles = kAttentionKeys / 8;
  static constexpr int kTileBytes = 16 * 2 * kHead;
  static constexpr float kScale = kLog2E * (kHead == 64 ? 0.125F : 0.08838834765F);

  __device__ void score(float (&scores)[kM][kKeyTiles][4], uint32_t keys) const {
    const int lane = lane_index();
#pragma unroll
    for (int k = 0; k < kHead / 16; ++k) {
      uint32_t a[kM][4];
#pragma unroll
      for (int m = 0; m < kM; ++m) {
        load_fragments(
            a[m], queries_ + m * kTileBytes + (piece_offset<kHead>(lane % 16, lane / 16) ^ 32 * k));
      }
#pragma unroll
      for (int n = 0; n < kKeyTiles; n += 2) {
        uint32_t b[4];
        load_fragments(b,
                       keys + n / 2 * kTileBytes +
                           (piece_offset<kHead>(lane / 16 * 8 + lane % 8, lane / 8 % 2) ^ 32 * k));
#pragma unroll
        for (int m = 0; m < kM; ++m) {
          mma(scores[m][n], a[m], b[0], b[1]);
          mma(scores[m][n + 1], a[m], b[2], b[3]);
        }
      }
    }
  }

  // Turns scores to weights. A row's peak moves only when a score is far above it, so after the
  // first keys the sums seldom need rescaling. Each row decides for itself.
  __device__ void weigh(float (&scores)[kM][kKeyTiles][4]) {
    constexpr float kSlack = 8 / kScale;  // weights stay below 256
    float highest[2 * kM];
    bool moves = false;
#pragma unroll
    for (int part = 0; part < 2 * kM; ++part) {
      highest[part] = -INFINITY;
#pragma unroll
      for (const auto& quad : scores[part / 2]) {
        highest[part] = fmaxf(highest[part], fmaxf(quad[part % 2 * 2], quad[part % 2 * 2 + 1]));
      }
      moves |= highest[part] > peaks_[part] + kSlack;
    }
    if (__any_sync(~0U, moves)) {
#pragma unroll
      for (int part = 0; part < 2 * kM; ++part) {
        const float top = across_lanes<4>(highest[part], Max());
        const float peak = top > peaks_[part] + kSlack ? top : peaks_[part];
        const float decay = fast_exp2((peaks_[part] - peak) * kScale);
        peaks_[part] = peak;
#pragma unroll
        for (auto& quad : sums_[part / 2])
          quad[part % 2 * 2] *= decay, quad[part % 2 * 2 + 1] *= decay;
      }
    }
#pragma unroll
    for (int i = 0; i < kM * kKeyTiles * 4; ++i) {
      const int m = i / (4 * kKeyTiles);
      float& score = scores[m][i / 4 % kKeyTiles][i % 4];
      score = fast_exp2(fmaf(score, kScale, __fmul_rn(peaks_[2 * m + i % 4 / 2], -kScale)));
    }
  }

  __device__ void mix(const float (&weights)[kM][kKeyTiles][4], uint32_t values) {
    const int lane = lane_index();
#pragma unroll
    for (int k = 0; k < kAttentionKeys / 16; ++k) {
      uint32_t a[kM][4];
#pragma unroll
      for (int i = 0; i < 4 * kM; ++i) {
        const float* pair = &weights[i / 4][2 * k + i / 2 % 2][i % 2 * 2];
        a[i / 4][i % 4] = pack_bf16(pair[0], pair[1]);
      }
      constexpr uint32_t kOnes = 0x3F803F80;
#pragma unroll
      for (int m = 0; m < kM; ++m) mma(sums_[m][kHead / 8], a[m], kOnes, kOnes);
#pragma unroll
      for (int n = 0; n < kHead / 8; n += 2) {
        uint32_t b[4];
        load_fragments_transposed(
            b, values + k * kTileBytes + (piece_offset<kHead>(lane % 16, lane / 16) ^ 16 * n));
#pragma unroll
        for (int m = 0; m < kM; ++m) {
          mma(sums_[m][n], a[m], b[0], b[1]);
          mma(sums_[m][n + 1], a[m], b[2], b[3]);
        }
      }
    }
  }

  const uint32_t queries_;
  float peaks_[2 * kM];
  float sums_[kM][kHead / 8 + 1][4] = {};  // the last tile, over values of one, is the mass
};

template <int kM, int kHead>
__device__ void attention(const AttentionArguments& args) {
  constexpr int kWarpRows = 16 * kM;
  constexpr int kRows = kAttentionBlock / kWarp * kWarpRows;
  constexpr int kKeyBytes = kAttentionKeys * 2 * kHead;
  const bool has_memory = args.memory.out.data != nullptr;
  const Span span = args.memory.spans[blockIdx.z];
  const int first_row = (has_memory ? blockIdx.x / 2 : blockIdx.x) * args.height;
  if (first_row >= span.length) return await_inputs();
  if (has_memory && blockIdx.x % 2 != 0)
    return remember<kRows, kHead>(args.memory, span, first_row, args.height);

  const uint32_t shared = shared_address(dynamic_shared());
  const auto keys_of = [&](int first_key) {
    return shared + kRows * 2 * kHead + first_key / kAttentionKeys % 2 * 2 * kKeyBytes;
  };
  const auto stage_keys = [&](int first_key) {
    stage_head<kHead>(keys_of(first_key), args.k, span, first_key, kAttentionKeys);
    stage_head<kHead>(keys_of(first_key) + kKeyBytes, args.memory.v, span, first_key,
                      kAttentionKeys);
  };
  await_inputs();
  stage_head<kHead>(shared, args.q, span, first_row, args.height);
  stage_keys(0);

  uint8_t* const mine = dynamic_shared() + warp_index() * kWarpRows * 2 * kHead;
  const int my_first = first_row + warp_index() * kWarpRows;
  const bool has_rows = my_first < min(span.length, first_row + args.height);
  QueryTile<kM, kHead> tile(shared_address(mine));
  for (int first_key = 0; first_key < span.length; first_key += kAttentionKeys) {
    finish_copies();
    if (first_key + kAttentionKeys < span.length) stage_keys(first_key + kAttentionKeys);
    const uint32_t keys = keys_of(first_key);
    if (has_rows) tile.attend(keys, keys + kKeyBytes, span.length - first_key);
  }
  if (!has_rows) return;

  __syncwarp();
  tile.finish(mine);
  __syncwarp();
  constexpr int kPieces = kHead / 8;
  const int piece = lane_index() % kPieces;
#pragma unroll
  for (int i = 0; i < kWarpRows; i += kWarp / kPieces) {
    const int row = i + lane_index() / kPieces;
    if (my_first + row >= span.length) break;
    Bf16* out = row_of<Bf16>(args.out, span.start + my_first + row) + blockIdx.y * kHead;
    reinterpret_cast<uint4*>(out)[piece] =
        *reinterpret_cast<const uint4*>(mine + piece_offset<kHead>(row, piece));
  }
}

}  // namespace harken::cuda
