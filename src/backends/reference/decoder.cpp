#include "backends/reference/decoder.h"

#include "backends/reference/plain.h"
#include "backends/token_rules.h"
#include "base/aligned.h"
#include "base/numeric.h"

namespace harken::reference {
namespace {

// A section is [capacity, keys | values].
std::array<Matrix, 2> cached(const DecoderRow& row, CacheSection section, int width, int length) {
  return split_columns<2>(
      {static_cast<std::byte*>(row.cache) + section.offset, length, 2 * width, 2 * width});
}

void store(const DecoderRow& row, CacheSection section, int position, const Vector& key,
           const Vector& value) {
  const auto [keys, values] = cached(row, section, static_cast<int>(key.size()), section.capacity);
  write(keys, position, key);
  write(values, position, value);
}

// Writes compute(r) to the rows of `out` that are not idle, and zeros to the others.
template <class Compute>
void for_each_decoder_row(Matrix out, const DecoderRow* rows, Compute compute) {
  for (int r = 0; r < out.rows; ++r) {
    write(out, r, rows[r].position == DecoderRow::kIdle ? Vector(out.columns) : compute(r));
  }
}

class ReferenceDecoder final : public DecoderOps {
 public:
  size_t cache_bytes(int capacity, int width) const override {
    return round_up(sizeof(float) * 2 * capacity * width, kBufferAlignment);
  }

  void embed_tokens(Matrix out, const Linear& table, Matrix positions,
                    const DecoderRow* rows) override {
    for_each_decoder_row(out, rows, [&](int r) {
      Vector row = read(positions, rows[r].position);
      const float* token = &plain(table).weights[static_cast<size_t>(rows[r].token) * table.inputs];
      for (int c = 0; c < out.columns; ++c) row[c] += token[c];
      return row;
    });
  }

  void fill_cache(const DecoderRow* rows, CacheSection section, Matrix k, Matrix v) override {
    for (int r = 0; r < k.rows; ++r) {
      store(rows[r / section.capacity], section, r % section.capacity, read(k, r), read(v, r));
    }
  }

  void cross_attention(Matrix out, Matrix q, const DecoderRow* rows,
                       CacheSection section) override {
    for_each_decoder_row(out, rows, [&](int r) {
      const auto [keys, values] = cached(rows[r], section, q.columns, section.capacity);
      return attend(read(q, r), keys, values, kDecoderHead);
    });
  }

  void causal_attention(Matrix out, Matrix q, Matrix k, Matrix v, const DecoderRow* rows,
                        CacheSection section) override {
    for_each_decoder_row(out, rows, [&](int r) {
      store(rows[r], section, rows[r].position, read(k, r), read(v, r));
      const auto [keys, values] = cached(rows[r], section, q.columns, rows[r].position + 1);
      return attend(read(q, r), keys, values, kDecoderHead);
    });
  }

  void choose_tokens(Hypothesis* hypotheses, DecoderRow* rows, Matrix logits,
                     const TokenRules& rules) override {
    for (int r = 0; r < logits.rows; ++r) {
      if (rows[r].position == DecoderRow::kIdle) continue;
      const float* row = logits.row<float>(r);
      const AllowedTokens allowed = allowed_tokens(hypotheses[r], rules);
      const auto tally = [&](int32_t first, int32_t end) {
        Tally total;
        for (int32_t id = first; id < end; ++id) {
          if (!is_allowed(id, allowed, rules)) continue;
          const float rank = token_rank(row[id], id, hypotheses[r]);
          if (total.best_id < 0 || rank > total.best_rank) total = {total.peak, 0, rank, id};
          total.peak = std::max(total.peak, row[id]);
        }
        double mass = 0;
        for (int32_t id = first; id < end; ++id) {
          if (is_allowed(id, allowed, rules)) mass += std::exp(double{row[id]} - total.peak);
        }
        total.mass = static_cast<float>(mass);
        return total;
      };
      take_token(hypotheses[r], rows[r], row, tally(0, rules.first_time),
                 tally(rules.first_time, rules.vocabulary), rules);
    }
  }
};

}  // namespace

std::unique_ptr<DecoderOps> make_decoder() { return std::make_unique<ReferenceDecoder>(); }

}  // namespace harken::reference
