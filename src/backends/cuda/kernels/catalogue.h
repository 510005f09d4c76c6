// Every kernel, listed once: kernels.cu defines them from this list, and the host finds them by it.
#pragma once

#include "backends/cuda/kernels/arguments.h"
#include "backends/cuda/kernels/decoder_arguments.h"

// X(name, argument struct, most threads, blocks that should share a multiprocessor, body)
// clang-format off
#define HARKEN_COMMON_KERNELS(X)                                                           \
  X(pack_weights, PackArguments, kBlock, 1, pack_weights)                                  \
  X(prepare_int8, PrepareArguments, kBlock, 2, prepare_int8)                               \
  X(prepare_f32, PrepareArguments, kBlock, 2, prepare_float<float>)                        \
  X(normed_row, ResidentArguments, kBlock, 2, row_product<true>)                           \
  X(plain_row, ResidentArguments, kBlock, 2, row_product<false>)                           \
  X(resident_8x8, ResidentArguments, kBlock, 2, (short_product<8, 1, 8>))                  \
  X(resident_16x16, ResidentArguments, kBlock, 2, (short_product<16, 2, 4>))               \
  X(resident_32x32, ResidentArguments, kBlock, 2, (short_product<32, 4, 2>))               \
  X(head_32x32, ResidentArguments, kBlock, 2, (short_product<32, 4, 2, true>))             \
  X(tiled_int8_64x128, TiledArguments, kBlock, 2, (tiled_product<64, 2, int, false>))      \
  X(exact_product, ExactArguments, kBlock, 2, exact_product)                               \
  X(exact_attention_64, AttentionArguments, kAttentionBlock, 1, exact_attention<64>)       \
  X(exact_attention_128, AttentionArguments, kAttentionBlock, 1, exact_attention<128>)     \
  X(fsmn, MemoryArguments, kBlock, 1, fsmn)                                                \
  X(log_mel, LogMelArguments, kBlock, 4, log_mel)                                          \
  X(find_peaks, RangeArguments, kBlock, 1, find_peaks)                                     \
  X(limit_range, RangeArguments, kBlock, 1, limit_range)                                   \
  X(stack_frames, StackArguments, kBlock, 1, stack_frames)                                 \
  X(gather_rows, GatherArguments, kBlock, 1, gather_rows)                                  \
  X(mix_rows, MixArguments, kBlock, 1, mix_rows)                                           \
  X(softmax, SoftmaxArguments, kBlock, 1, softmax)                                         \
  X(top_of_logits, TopArguments, kBlock, 1, top_of_logits)                                 \
  X(top_of_groups, TopArguments, kBlock, 2, top_of_groups)                                 \
  HARKEN_DECODER_KERNELS(X)

// These need sm_75. Their sums would not fit the registers without tensor cores.
#define HARKEN_MMA_KERNELS(X)                                                              \
  X(resident_64x32, ResidentArguments, kBlock, 1, tall_product<64>)                        \
  X(resident_96x32, ResidentArguments, kBlock, 1, tall_product<96>)                        \
  X(resident_128x32, ResidentArguments, kBlock, 1, tall_product<128>)                      \
  X(head_64x32, ResidentArguments, kBlock, 1, (tall_product<64, true>))                    \
  X(head_128x32, ResidentArguments, kBlock, 1, (tall_product<128, true>))                  \
  X(tiled_int8_128x256, TiledArguments, kBlock, 1, (tiled_product<128, 4, int, false>))

// These need sm_80. Older cards keep their operands in f32.
#define HARKEN_BF16_KERNELS(X)                                                             \
  X(prepare_bf16, PrepareArguments, kBlock, 2, prepare_float<Bf16>)                        \
  X(normed_16x128, ResidentArguments, 512, 1, (lean_product<LeanForm::kNormed, 16, 1, 16>))\
  X(normed_16x256, ResidentArguments, 512, 1, (lean_product<LeanForm::kNormed, 16, 2, 16>))\
  X(normed_32x256, ResidentArguments, 512, 1, (lean_product<LeanForm::kNormed, 32, 2, 16>))\
  X(long_32x64, ResidentArguments, 512, 1, (lean_product<LeanForm::kLong, 32, 2, 16>))     \
  X(short_16x128, ResidentArguments, 512, 1, (lean_product<LeanForm::kShort, 16, 1, 16>))  \
  X(short_16x64, ResidentArguments, 256, 1, (lean_product<LeanForm::kShort, 16, 1, 8>))    \
  X(long_8x32, ResidentArguments, 256, 1, (lean_product<LeanForm::kLong, 8, 2, 8>))        \
  X(long_16x64, ResidentArguments, 512, 1, (lean_product<LeanForm::kLong, 16, 2, 16>))     \
  X(tiled_rounding_64x256, TiledArguments, kBlock, 2, (tiled_product<64, 4, int, true>))   \
  X(tiled_rounding_96x256, TiledArguments, kBlock, 1, (tiled_product<96, 4, int, true>))   \
  X(tiled_rounding_128x256, TiledArguments, kBlock, 1, (tiled_product<128, 4, int, true>)) \
  X(tiled_bf16_64x128, TiledArguments, kBlock, 2, (tiled_product<64, 2, float, false>))    \
  X(tiled_bf16_128x256, TiledArguments, kBlock, 1, (tiled_product<128, 4, float, false>))  \
  X(attention_64x64, AttentionArguments, kAttentionBlock, 3, (attention<1, 64>))           \
  X(attention_128x64, AttentionArguments, kAttentionBlock, 2, (attention<2, 64>))          \
  X(attention_64x128, AttentionArguments, kAttentionBlock, 2, (attention<1, 128>))         \
  X(attention_128x128, AttentionArguments, kAttentionBlock, 2, (attention<2, 128>))        \
  X(split_attention_128, AttentionArguments, kSplitBlock, 1, split_attention)              \
  X(fill_sound_cache, CacheArguments, kBlock, 2, fill_sound_cache)                         \
  X(sound_attention, CacheArguments, kBlock, 4, sound_attention)                           \
  X(cached_attention_bf16, CacheArguments, kAttentionBlock, 4, cached_attention<Bf16>)

// These need the sm_90a cubin, which alone has wgmma. From layer_end on, they take kEndSharedBytes.
#define HARKEN_WGMMA_KERNELS(X)                                                            \
  X(teamed_attention_64, AttentionArguments, kTeamedBlock, 1, teamed_attention)            \
  X(wgmma_attention_128, AttentionArguments, kBlock, 2, (attention<1, 128, true>))         \
  X(layer_end, LayerEndArguments, kEndBlock, 1, layer_end<Finish::kRelu>)                  \
  X(gelu_layer_end, LayerEndArguments, kEndBlock, 1, layer_end<Finish::kGelu>)             \
  X(streamed_128x128, TiledArguments, kEndBlock, 1, streamed_product<128>)                 \
  X(streamed_128x256, TiledArguments, kEndBlock, 1, streamed_product<256>)                 \
  X(split_layer_end, LayerEndArguments, kSplitEndBlock, 1, split_layer_end)
// clang-format on

#define HARKEN_KERNELS(X) \
  HARKEN_COMMON_KERNELS(X) HARKEN_MMA_KERNELS(X) HARKEN_BF16_KERNELS(X) HARKEN_WGMMA_KERNELS(X)

// Those that the architecture being compiled has.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define HARKEN_KERNELS_HERE HARKEN_KERNELS
#elif __CUDA_ARCH__ >= 800
#define HARKEN_KERNELS_HERE(X) HARKEN_COMMON_KERNELS(X) HARKEN_MMA_KERNELS(X) HARKEN_BF16_KERNELS(X)
#elif __CUDA_ARCH__ >= 750
#define HARKEN_KERNELS_HERE(X) HARKEN_COMMON_KERNELS(X) HARKEN_MMA_KERNELS(X)
#else
#define HARKEN_KERNELS_HERE(X) HARKEN_COMMON_KERNELS(X)
#endif
