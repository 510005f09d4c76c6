// Plain structures that live in device memory. The host and the GPU kernels both compile this
// file, so fields have fixed widths and nothing here needs the standard library.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define HARKEN_PORTABLE __host__ __device__ inline
#else
#define HARKEN_PORTABLE inline
#endif

namespace harken {

// One sequence of a packed batch, in rows or samples.
struct Span {
  int32_t start;
  int32_t length;
};

// A run of rows, and where their weights lie.
struct RowMix {
  int32_t first_row;
  int32_t count;
  int32_t first_weight;
};

// What is kept of one row of a CTC head's logits.
struct TopTokens {
  static constexpr int kCapacity = 8;
  int32_t ids[kCapacity];   // best first; of equal logits, the lower id
  float logits[kCapacity];  // theirs
  float blank_logit;        // that of id 0
  float log_sum_exp;        // over the allowed ids; not finite if one of their logits is not
};

constexpr int kDecoderHead = 64;  // the width of every head of a decoder

// One (hypothesis, position) row of a decoder.
struct DecoderRow {
  static constexpr int32_t kIdle = -1;
  void* sound;   // the CacheSections of cross-attention, which a window's beams share
  void* text;    // this hypothesis's own
  void* source;  // null, or the text cache of the beam that this one has just branched from
  int32_t token;
  int32_t position;  // kIdle for padding and finished rows, whose other fields mean nothing
};

// The token ids that Whisper's decoding rules refer to.
struct TokenRules {
  static constexpr uint8_t kNever = 1;
  static constexpr uint8_t kNotFirst = 2;
  const uint8_t* bans;  // [vocabulary] of those flags, in device memory
  int32_t vocabulary;
  int32_t end;         // text lies below it
  int32_t first_time;  // times run from here to the end of the vocabulary
  int32_t with_times;  // 0 for a model that was tuned without them
};

// One attempt at a window's tokens.
struct Hypothesis {
  static constexpr int kCapacity = 224;
  enum Status : int32_t { kRunning, kEnded, kFull, kNonFinite, kVacant /* an unused beam */ };

  // Set by the host.
  int32_t limit;      // at most kCapacity
  int32_t may_end;    // 0 bans the end token, so that `limit` tokens come
  float temperature;  // 0 is greedy
  uint32_t seed;

  // Zero at first, then kept by choose_tokens.
  int32_t status;
  int32_t count;          // without the end token
  int32_t latest_time;    // its id; 0 before the first
  float log_probability;  // summed, with the end token's
  int32_t parent;  // these three only in a Search: the beam that all but the last token came from
  int32_t hotword_state;
  float bonus;  // from hotwords; it steers the search, and is no part of any probability
  int32_t unused;
  int32_t tokens[kCapacity];
  float log_probabilities[kCapacity];
};

static_assert(sizeof(Span) == 8 && sizeof(RowMix) == 12 && sizeof(TopTokens) == 72 &&
              sizeof(DecoderRow) == 32 && sizeof(TokenRules) == 24 &&
              sizeof(Hypothesis) == 48 + 8 * Hypothesis::kCapacity);

}  // namespace harken
