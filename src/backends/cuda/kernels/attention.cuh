// Flash attention in bf16 on packed sequences, with SAN-M's memory block in the same launch.
//   q, k, v, out  [rows, heads * kHead] bf16, strided
//   grid          [tiles of up to 64 kM rows, heads, sequences]
//   shared        the queries, then two stages of 64 keys and 64 values, where the memory block's
//                 values and taps come last
// Keys always come in tiles of 64 from the sequence's start, so a row's result does not depend on
// kM or on the batch. bf16 has f32's range, which the values need.
#pragma once

#include "backends/cuda/kernels/common.cuh"

namespace harken::cuda {

// Eight rows lie as [kHead / 64][8][128 bytes], with the 16-byte pieces of a row permuted so that
// the rows' pieces fall in different banks. It is also wgmma's 128-byte swizzle.
template <int kHead>
__device__ uint32_t piece_offset(uint32_t row, uint32_t piece) {
  return row / 8 * 16 * kHead + piece / 8 * 1024 + row % 8 * 128 + 16 * (piece % 8 ^ row % 8);
}

// The offset of a piece further along the row. The two counts of pieces must share no bit.
__device__ inline uint32_t further(uint32_t offset, uint32_t pieces) {
  return (offset ^ pieces % 8 * 16) + pieces / 8 * 1024;
}

// This lane's address for load_fragments() of 16 rows by two pieces.
template <int kHead>
__device__ uint32_t sixteen_rows(uint32_t first_piece) {
  return piece_offset<kHead>(lane_index() % 16, first_piece + lane_index() / 16);
}

// Starts to copy one head of `count` rows of a sequence. Rows outside it become zeros.
template <int kHead, int kThreads = kAttentionBlock>
__device__ void stage_head(uint32_t to, const Matrix& from, Span span, int first, int count) {
  constexpr int kPieces = kHead / 8;
  constexpr int kRowGap = kThreads / kPieces;
  const int row = threadIdx.x % kThreads / kPieces;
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
#pragma unroll 4
  for (int i = 0; i < count; i += kRowGap) {
    const int t = first + row + i;
    const bool inside = static_cast<unsigned>(t) < static_cast<unsigned>(span.length);
    start_copy(to + i * 2 * kHead, source + (inside ? t * from.stride : 0), inside);
  }
}

// out[t] (+)= v[t] + Σ_j taps[j] v[t + j - left] for one head's channels of `height` rows. Each
// thread takes four channels, and slides a window of registers down kRuns runs of kRun rows.
template <int kHead, int kThreads, int kRun, int kRuns>
class MemoryTile {
 public:
  __device__ MemoryTile(const MemoryArguments& args, Span span, int first_row, int height)
      : args_(args),
        span_(span),
        first_row_(first_row),
        rows_(min(height, span.length - first_row)) {}

  __device__ void stage_taps(uint32_t to) const {
#pragma unroll 1
    for (int j = threadIdx.x % kThreads / kQuads; j < args_.taps.rows; j += kTogether) {
      start_copy(to + 16 * (j * kQuads + quad()), row_of<float>(args_.taps, j) + channel(), true);
    }
  }

  __device__ void prefetch_addends() const {
    constexpr int kLines = kQuads / 8;
    for (int i = threadIdx.x; !kAddsInMemory && args_.accumulate != 0 && i < rows_ * kLines;
         i += kThreads) {
      prefetch(out(i / kLines) - 4 * quad() + i % kLines * 32);
    }
  }

  __device__ void fetch_addends(int run) {
#pragma unroll
    for (int r = 0; r < kRun; ++r) {
      const int row = start_of(run) + r;
      addends_[r].fetch(args_.accumulate != 0 && row < rows_, out(row));
    }
  }

  // After fetch_addends(0).
  __device__ void convolve(uint32_t taps, uint32_t values) {
    const auto value = [&](int row) {
      return widen(
          load_shared<uint2>(values + piece_offset<kHead>(row, quad() / 2) + quad() % 2 * 8));
    };
    const int width = args_.taps.rows;
#pragma unroll 1
    for (int run = 0; run < kRuns && start_of(run) < rows_; ++run) {
      const int start = start_of(run);
      if (run > 0) fetch_addends(run);
      float4 sums[kRun];
      float4 window[kRun];
#pragma unroll
      for (int r = 0; r < kRun; ++r) {
        sums[r] = value(start + r + args_.left);
        window[r] = value(start + r);
      }
#pragma unroll 1
      for (int first = 0; first < width; first += kRun) {
#pragma unroll
        for (int j = 0; j < kRun; ++j) {
          if (first + j >= width) break;
          const auto tap = load_shared<float4>(taps + 16 * ((first + j) * kQuads + quad()));
#pragma unroll
          for (int r = 0; r < kRun; ++r)
            sums[r] = multiply_add(tap, window[(r + j) % kRun], sums[r]);
          window[j] = value(start + first + j + kRun);
        }
      }
#pragma unroll
      for (int r = 0; r < kRun; ++r) {
        const bool wanted = start + r < rows_;
        addends_[r].add(wanted && args_.accumulate != 0, out(start + r), sums[r]);
        store_quad(wanted && args_.accumulate == 0, out(start + r), sums[r]);
      }
    }
  }

 private:
  static constexpr int kQuads = kHead / 4;
  static constexpr int kTogether = kThreads / kQuads;

  __device__ static int quad() { return threadIdx.x % kQuads; }
  __device__ static int channel() { return blockIdx.y * kHead + 4 * quad(); }
  __device__ static int start_of(int run) {
    return (run * kTogether + threadIdx.x % kThreads / kQuads) * kRun;
  }
  __device__ float* out(int row) const {
    return row_of<float>(args_.out, span_.start + first_row_ + row) + channel();
  }

  const MemoryArguments& args_;
  const Span span_;
  const int first_row_;

  const int rows_;
  Addend addends_[kRun];
};

// The running peak of a row's scores. It moves only when a score is far above it, so after the
// first keys the sums seldom need rescaling.
template <int kHead>
class Peak {
 public:
  __device__ bool must_move(float top) const {
    return top > value_ + 8 / kScale;
  }  // weights stay below 256

  // Returns the factor for the sums so far. `top` is the row's best score in a stage of keys.
  __device__ float follow(float top) {
    const float old = value_;
    if (must_move(top)) value_ = top;
    return fast_exp2((old - value_) * kScale);
  }

  __device__ float weigh(float score) const {
    return fast_exp2(fmaf(score, kScale, __fmul_rn(value_, -kScale)));
  }

 private:
  static constexpr float kScale = kLog2E * (kHead == 64 ? 0.125F : 0.08838834765F);
  float value_ = -INFINITY;
};

constexpr uint32_t kOnes = 0x3F803F80;  // two in bf16. Over values of one, a row's sum is its mass

// The running softmax of a warp's 16 kM queries. With kWgmma, four warps multiply together.
template <int kM, int kHead, bool kWgmma>
class QueryTile {
 public:
  static constexpr int kKeyTiles = kAttentionKeys / 8;

  __device__ explicit QueryTile(uint8_t* queries) : queries_(queries) {}

  __device__ void score(float (&scores)[kM][kKeyTiles][4], uint32_t keys) const {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    if constexpr (kWgmma) {
      const uint32_t queries = shared_address(queries_) - warp_index() % 4 * kTileBytes;
      begin_wgmmas();
#pragma unroll
      for (int k = 0; k < kHead / 16; ++k) {
        const uint32_t along = further(0, 2 * k);
        score_wgmma<16 * kHead>(scores[0], queries / 16 + along / 16, keys / 16 + along / 16,
                                k > 0);
      }
      settle(scores[0]);
    }
#endif
    if constexpr (!kWgmma) score_alone(scores, keys);
  }

  __device__ void score_alone(float (&scores)[kM][kKeyTiles][4], uint32_t keys) const {
    const int lane = lane_index();
#pragma unroll
    for (int i = 0; i < kM * kKeyTiles * 4; ++i)
      scores[i / 4 / kKeyTiles][i / 4 % kKeyTiles][i % 4] = 0;
#pragma unroll
    for (int k = 0; k < kHead / 16; ++k) {
      uint32_t a[kM][4];
#pragma unroll
      for (int m = 0; m < kM; ++m) {
        load_fragments(a[m], shared_address(queries_) + m * kTileBytes +
                                 further(sixteen_rows<kHead>(0), 2 * k));
      }
#pragma unroll
      for (int n = 0; n < kKeyTiles; n += 2) {
        uint32_t b[4];
        load_fragments(
            b, keys + n / 2 * kTileBytes +
                   further(piece_offset<kHead>(lane / 16 * 8 + lane % 8, lane / 8 % 2), 2 * k));
#pragma unroll
        for (int m = 0; m < kM; ++m) {
          mma(scores[m][n], a[m], b[0], b[1]);
          mma(scores[m][n + 1], a[m], b[2], b[3]);
        }
      }
    }
  }

  // Takes in a whole stage's scores and values, of which the first `count` are real.
  __device__ void attend(float (&scores)[kM][kKeyTiles][4], uint32_t values, int count) {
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

  // Stores the first `count` rows at `out`, by way of the queries' place in shared memory.
  __device__ void finish(Bf16* out, int stride, int count) const {
    __syncwarp();
#pragma unroll
    for (int half = 0; half < 2 * kM; ++half) {
      const float inverse = __fdividef(1, sums_[half / 2][kPieces][half % 2 * 2]);
#pragma unroll
      for (int n = 0; n < kPieces; ++n) {
        const float* pair = &sums_[half / 2][n][half % 2 * 2];
        uint8_t* to = queries_ + piece_offset<kHead>(8 * half + lane_index() / 4, n);
        reinterpret_cast<uint32_t*>(to)[lane_index() % 4] =
            pack_bf16(pair[0] * inverse, pair[1] * inverse);
      }
    }
    __syncwarp();
    const int piece = lane_index() % kPieces;
#pragma unroll
    for (int i = 0; i < 16 * kM; i += kWarp / kPieces) {
      const int row = i + lane_index() / kPieces;
      if (row >= count) break;
      reinterpret_cast<uint4*>(out + row * stride)[piece] =
          *reinterpret_cast<const uint4*>(queries_ + piece_offset<kHead>(row, piece));
    }
  }

 private:
  static constexpr int kPieces = kHead / 8;  // of eight columns
  static constexpr int kTileBytes = 16 * 2 * kHead;
  // Turns scores to weights.
  __device__ void weigh(float (&scores)[kM][kKeyTiles][4]) {
    float highest[2 * kM];
    bool moves = false;
#pragma unroll
    for (int part = 0; part < 2 * kM; ++part) {
      highest[part] = -INFINITY;
#pragma unroll
      for (const auto& quad : scores[part / 2]) {
        highest[part] = fmaxf(highest[part], fmaxf(quad[part % 2 * 2], quad[part % 2 * 2 + 1]));
      }
      moves |= peaks_[part].must_move(highest[part]);
    }
    if (__any_sync(~0U, moves)) {
#pragma unroll
      for (int part = 0; part < 2 * kM; ++part) {
        const float decay = peaks_[part].follow(across_lanes<4>(highest[part], Max()));
#pragma unroll
        for (auto& quad : sums_[part / 2])
          quad[part % 2 * 2] *= decay, quad[part % 2 * 2 + 1] *= decay;
      }
    }
#pragma unroll
    for (int i = 0; i < kM * kKeyTiles * 4; ++i) {
      const int m = i / (4 * kKeyTiles);
      float& score = scores[m][i / 4 % kKeyTiles][i % 4];
      score = peaks_[2 * m + i % 4 / 2].weigh(score);
    }
  }

  __device__ void mix(const float (&weights)[kM][kKeyTiles][4], uint32_t values) {
    uint32_t a[kAttentionKeys / 16][kM][4];
    const auto pack = [&](int k) {
#pragma unroll
      for (int i = 0; i < 4 * kM; ++i) {
        const float* pair = &weights[i / 4][2 * k + i / 2 % 2][i % 2 * 2];
        a[k][i / 4][i % 4] = pack_bf16(pair[0], pair[1]);
      }
#pragma unroll
      for (int m = 0; m < kM; ++m) mma(sums_[m][kPieces], a[k][m], kOnes, kOnes);
    };
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    if constexpr (kWgmma) {
#pragma unroll
      for (int k = 0; k < kAttentionKeys / 16; ++k) pack(k);
      begin_wgmmas();
#pragma unroll
      for (int k = 0; k < kAttentionKeys / 16; ++k) {
        mix_wgmma<kHead>(sums_[0], a[k][0], values / 16 + k * kTileBytes / 16);
      }
      settle(sums_[0]);
    }
#endif
#pragma unroll
    for (int k = 0; !kWgmma && k < kAttentionKeys / 16; ++k) {
      pack(k);
#pragma unroll
      for (int n = 0; n < kPieces; n += 2) {
        uint32_t b[4];
        load_fragments_transposed(b, values + k * kTileBytes + further(sixteen_rows<kHead>(0), n));
#pragma unroll
        for (int m = 0; m < kM; ++m) {
          mma(sums_[m][n], a[k][m], b[0], b[1]);
          mma(sums_[m][n + 1], a[k][m], b[2], b[3]);
        }
      }
    }
  }

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  template <int kTiles>
  __device__ static void settle(float (&sums)[kTiles][4]) {
    end_wgmmas();
    await_wgmmas<0>();
#pragma unroll
    for (int i = 0; i < 4 * kTiles; ++i) pin_register(sums[i / 4][i % 4]);
  }
#endif

  uint8_t* const queries_;

  Peak<kHead> peaks_[2 * kM];
  float sums_[kM][kPieces + 1][4] = {};  // the last tile is the mass
};

template <int kM, int kHead, bool kWgmma = false>
__device__ void attention(const AttentionArguments& args) {
  constexpr int kThreads = kWgmma ? kBlock : kAttentionBlock;
  constexpr int kWarpRows = 16 * kM;
  constexpr int kRows = kThreads / kWarp * kWarpRows;
  constexpr int kKeyBytes = kAttentionKeys * 2 * kHead;
  const bool has_memory = args.memory.out.data != nullptr;
  const Span span = args.memory.spans[blockIdx.z];
  const Span key_span = args.key_spans[blockIdx.z];
  const int first_row = blockIdx.x * args.height;
  if (first_row >= span.length) return await_inputs();
  const uint32_t shared = shared_address(dynamic_shared());
  const auto keys_of = [&](int first_key) {
    return shared + kRows * 2 * kHead + first_key / kAttentionKeys % 2 * 2 * kKeyBytes;
  };
  const auto stage_keys = [&](int first_key) {
    stage_head<kHead, kThreads>(keys_of(first_key), args.k, key_span, first_key, kAttentionKeys);
    stage_head<kHead, kThreads>(keys_of(first_key) + kKeyBytes, args.memory.v, key_span, first_key,
                                kAttentionKeys);
    group_copies();
  };
  await_inputs();
  stage_head<kHead, kThreads>(shared, args.q, span, first_row, args.height);
  stage_keys(0);

  uint8_t* const mine = dynamic_shared() + warp_index() * kWarpRows * 2 * kHead;
  const int my_first = first_row + warp_index() * kWarpRows;
  const int team_first = kWgmma ? first_row + __shfl_sync(~0U, warp_index() / 4 * 64, 0) : my_first;
  const bool has_rows = team_first < min(span.length, first_row + args.height);
  QueryTile<kM, kHead, kWgmma> tile(mine);
  for (int first_key = 0; first_key < key_span.length; first_key += kAttentionKeys) {
    await_copies<0>();
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    if (kWgmma) publish_shared();
#endif
    __syncthreads();
    if (first_key + kAttentionKeys < key_span.length) stage_keys(first_key + kAttentionKeys);
    const uint32_t keys = keys_of(first_key);
    if (!has_rows) continue;
    float scores[kM][kAttentionKeys / 8][4];
    tile.score(scores, keys);
    tile.attend(scores, keys + kKeyBytes, key_span.length - first_key);
  }
  constexpr int kMostTaps = 32;
  constexpr int kRowsAtOnce = kThreads * 8 / kHead > 16 ? 32 : 16;  // whole rounds of stage_head()
  constexpr int kRuns = kRows / kMemoryRun * kHead / 4 / kThreads;
  const uint32_t values = keys_of(0);
  const uint32_t taps = values + (kRows + kMostTaps) * 2 * kHead;
  MemoryTile<kHead, kThreads, kMemoryRun, kRuns> memory(args.memory, span, first_row, args.height);
  if (has_memory) {
    memory.prefetch_addends();
    __syncthreads();
    memory.stage_taps(taps);
    stage_head<kHead, kThreads>(
        values, args.memory.v, span, first_row - args.memory.left,
        args.height + (args.memory.taps.rows + kRowsAtOnce - 1) / kRowsAtOnce * kRowsAtOnce);
  }
  if (has_rows) {
    tile.finish(row_of<Bf16>(args.out, span.start + my_first) + blockIdx.y * kHead, args.out.stride,
                span.length - my_first);
  }
  if (!has_memory) return;
  memory.fetch_addends(0);
  finish_copies();
  memory.convolve(taps, values);
}

}  // namespace harken::cuda
