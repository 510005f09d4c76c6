// The decoder's part of arguments.h and catalogue.h.
#pragma once

#include "backends/alignment_rules.h"
#include "backends/beam_rules.h"
#include "backends/cuda/kernels/arguments.h"

// clang-format off
#define HARKEN_DECODER_KERNELS(X)                                                          \
  X(embed_tokens, EmbedArguments, kBlock, 1, embed_tokens)                                 \
  X(fill_cache, CacheArguments, kBlock, 1, fill_cache)                                     \
  X(cached_attention_f32, CacheArguments, kAttentionBlock, 1, cached_attention<float>)     \
  X(cross_weights, WeightsArguments, kBlock, 1, cross_weights)                             \
  X(add_alignment, AlignmentArguments, kBlock, 1, add_alignment)                           \
  X(offer_tokens, SearchArguments, kBlock, 1, offer_tokens)                                \
  X(follow_offers, SearchArguments, kBlock, 1, follow_offers)                              \
  X(choose_tokens, ChooseArguments, kBlock, 6, choose_tokens)
// clang-format on

namespace harken::cuda {

constexpr int kKeysPerBlock = 512;
constexpr int kStretchKeys = kBlockWarps * kWarp;  // of an 8-bit sound cache
constexpr int kIdsPerBlock = 2048;
constexpr int kAlignedColumns = kWarp - 2 * kMedianReach;

struct EmbedArguments {
  Matrix out;
  Matrix positions;
  Weights table;
  const DecoderRow* rows;
};

// One block's share of a row's attention, before the division by the total mass.
struct PartialAttention {
  float sums[kDecoderHead];
  float peak;
  float mass;
};

// 32 positions of one head of an 8-bit sound cache. Lane i has position i's key, and columns 2 i
// and 2 i + 1 of all the values, each as four pieces of 16 bytes.
struct alignas(16) SoundRun {
  int8_t keys[4][kWarp][16];
  int8_t values[4][kWarp][16];
  uint32_t steps[kWarp];  // of those two, in bf16
};

// A section lies as [heads][keys, values][capacity][64], in the operands' type. But where that is
// bf16, one of a sound cache lies as [heads][capacity / 32] of SoundRun.
struct CacheArguments {
  Matrix out;
  Matrix q;
  Matrix k;  // no data for cross attention
  Matrix v;
  const DecoderRow* rows;
  PartialAttention* partials;  // [rows, heads, blocks]
  uint32_t* arrivals;          // [rows, heads], zero between launches
  uint64_t offset;
  int32_t capacity;
  int32_t unused;
};

struct ChooseArguments {
  Hypothesis* hypotheses;
  DecoderRow* rows;
  Matrix logits;
  TokenRules rules;
  Tally* partials;     // [rows, blocks]
  uint32_t* arrivals;  // [rows], zero between launches
};

struct SearchArguments {
  ChooseArguments choice;  // without hypotheses
  Search* searches;
  Offers* offers;  // [rows]
  int32_t beams;
  int32_t unused;
};

struct WeightsArguments {
  CacheArguments cache;  // `out` is f32
  const int32_t* lengths;
  int32_t head;
  int32_t unused;
};

struct AlignmentArguments {
  Matrix out;
  Matrix weights;
  const Span* spans;
  const int32_t* lengths;
  int32_t accumulate;
  int32_t unused;
};

static_assert(sizeof(SoundRun) == 4224 && sizeof(PartialAttention) == 264 && sizeof(Tally) == 16 &&
              sizeof(EmbedArguments) == 56 + sizeof(Weights) && sizeof(CacheArguments) == 136 &&
              sizeof(ChooseArguments) == 80 && sizeof(SearchArguments) == 104 &&
              sizeof(WeightsArguments) == 152 && sizeof(AlignmentArguments) == 72);

}  // namespace harken::cuda
