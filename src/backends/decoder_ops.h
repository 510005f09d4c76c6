// The operations of a decoder that writes one token after another. The conventions are those of
// Ops.
//
// Matrix row r belongs to rows[r]. For an idle row these operations touch no cache and no
// hypothesis, and write zeros to `out`.
#pragma once

#include "backends/beam_rules.h"
#include "backends/ops.h"

namespace harken {

class DecoderOps {
 public:
  virtual ~DecoderOps() = default;

  // The size of a CacheSection for keys and values of `width` columns; a multiple of 256.
  virtual size_t cache_bytes(int capacity, int width) const = 0;
  // The same for one that fill_cache() writes.
  virtual size_t sound_cache_bytes(int capacity, int width) const {
    return cache_bytes(capacity, width);
  }

  // out[r] = row `token` of table's weights + positions[position]
  virtual void embed_tokens(Matrix out, const Linear& table, Matrix positions,
                            const DecoderRow* rows) = 0;

  // Fills whole sections: the r-th run of section.capacity rows of the operands `k` and `v` goes to
  // the sound cache of rows[r], which is not idle. Text caches may round to 16 bits and sound
  // caches to 8, but not under kExact.
  virtual void fill_cache(const DecoderRow* rows, CacheSection section, Matrix k, Matrix v) = 0;

  // Attention over a whole section that fill_cache() wrote. `out` and `q` are operands.
  virtual void cross_attention(Matrix out, Matrix q, const DecoderRow* rows,
                               CacheSection section) = 0;

  // Stores each row's k and v at its position, then attends to positions up to its own. Rows that
  // share a text cache are adjacent, at consecutive positions. A row with a source first takes the
  // earlier positions from there. All four matrices are operands.
  virtual void causal_attention(Matrix out, Matrix q, Matrix k, Matrix v, const DecoderRow* rows,
                                CacheSection section) = 0;

  // Extends hypotheses[r] by one token from logits[r], as token_rules.h lays down.
  virtual void choose_tokens(Hypothesis* hypotheses, DecoderRow* rows, Matrix logits,
                             const TokenRules& rules) = 0;

  // Takes a step of each search, as beam_rules.h lays down. Search i has the `beams` rows from
  // i * beams on, and is left alone if they are all idle. Even its idle rows name their caches.
  virtual void search_tokens(Search* searches, DecoderRow* rows, int beams, Matrix logits,
                             const TokenRules& rules) = 0;

  // ---- Alignment. Only the first lengths[r] columns of row r count, and no row is idle. ----

  // out[r] = the weights that one head of cross_attention() would give to those positions alone
  virtual void cross_weights(Matrix out, Matrix q, const DecoderRow* rows, CacheSection section,
                             int head, const int32_t* lengths) = 0;

  // Standardises each column of `weights` within each sequence, whose rows have one length. Then
  // out[r, c] (+)= the median of columns c - 3 to c + 3, mirrored at the ends; or
  // column c itself, if there are too few to mirror.
  virtual void add_alignment(Matrix out, Matrix weights, const Batch& batch, const int32_t* lengths,
                             bool accumulate) = 0;
};

}  // namespace harken
