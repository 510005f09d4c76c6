#include "backends/reference/decoder.h"

#include "backends/alignment_rules.h"
#include "backends/reference/plain.h"
#include "base/aligned.h"
#include "base/numeric.h"

namespace harken::reference {
namespace {

// A section is [capacity, keys | values].
Matrix section_of(void* cache, CacheSection section, int width, int length) {
  return {static_cast<std::byte*>(cache) + section.offset, length, 2 * width, 2 * width};
}

std::array<Matrix, 2> cached(void* cache, CacheSection section, int width, int length) {
  return split_columns<2>(section_of(cache, section, width, length));
}

void store(void* cache, CacheSection section, int position, const Vector& key,
           const Vector& value) {
  const auto [keys, values] =
      cached(cache, section, static_cast<int>(key.size()), section.capacity);
  write(keys, position, key);
  write(values, position, value);
}

// Of the ids below the times, and of the times.
std::array<Tally, 2> tallies(const Hypothesis& hypothesis, const float* logits,
                             const TokenRules& rules) {
  const AllowedTokens allowed = allowed_tokens(hypothesis, rules);
  const auto tally = [&](int32_t first, int32_t end) {
    Tally total;
    for (int32_t id = first; id < end; ++id) {
      if (!is_allowed(id, allowed, rules)) continue;
      const float rank = token_rank(logits[id], id, hypothesis);
      if (total.best_id < 0 || rank > total.best_rank) total = {total.peak, 0, rank, id};
      total.peak = std::max(total.peak, logits[id]);
    }
    double mass = 0;
    for (int32_t id = first; id < end; ++id) {
      if (is_allowed(id, allowed, rules)) mass += std::exp(double{logits[id]} - total.peak);
    }
    total.mass = static_cast<float>(mass);
    return total;
  };
  return {tally(0, rules.first_time), tally(rules.first_time, rules.vocabulary)};
}

Matrix standardise_columns(std::vector<float>& memory, Matrix in) {
  memory.resize(static_cast<size_t>(in.rows) * in.columns);
  const Matrix out = {memory.data(), in.rows, in.columns, in.columns};
  for (int c = 0; c < in.columns; ++c) {
    double mean = 0;
    double variance = 0;
    for (int r = 0; r < in.rows; ++r) mean += double{in.row<float>(r)[c]} / in.rows;
    for (int r = 0; r < in.rows; ++r) variance += std::pow(in.row<float>(r)[c] - mean, 2) / in.rows;
    for (int r = 0; r < in.rows; ++r) {
      out.row<float>(r)[c] =
          static_cast<float>((in.row<float>(r)[c] - mean) / std::sqrt(variance + kLeastVariance));
    }
  }
  return out;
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
      store(rows[r / section.capacity].sound, section, r % section.capacity, read(k, r),
            read(v, r));
    }
  }

  void cross_attention(Matrix out, Matrix q, const DecoderRow* rows,
                       CacheSection section) override {
    for_each_decoder_row(out, rows, [&](int r) {
      const auto [keys, values] = cached(rows[r].sound, section, q.columns, section.capacity);
      return attend(read(q, r), keys, values, kDecoderHead);
    });
  }

  void causal_attention(Matrix out, Matrix q, Matrix k, Matrix v, const DecoderRow* rows,
                        CacheSection section) override {
    for_each_decoder_row(out, rows, [&](int r) {
      for (int t = 0; rows[r].source != nullptr && t < rows[r].position; ++t) {
        write(section_of(rows[r].text, section, q.columns, t + 1), t,
              read(section_of(rows[r].source, section, q.columns, t + 1), t));
      }
      store(rows[r].text, section, rows[r].position, read(k, r), read(v, r));
      const auto [keys, values] = cached(rows[r].text, section, q.columns, rows[r].position + 1);
      return attend(read(q, r), keys, values, kDecoderHead);
    });
  }

  void choose_tokens(Hypothesis* hypotheses, DecoderRow* rows, Matrix logits,
                     const TokenRules& rules) override {
    for (int r = 0; r < logits.rows; ++r) {
      if (rows[r].position == DecoderRow::kIdle) continue;
      const auto [others, times] = tallies(hypotheses[r], logits.row<float>(r), rules);
      take_token(hypotheses[r], rows[r], logits.row<float>(r), others, times, rules);
    }
  }

  void search_tokens(Search* searches, DecoderRow* rows, int beams, Matrix logits,
                     const TokenRules& rules) override {
    for (int first = 0; first < logits.rows; first += beams) {
      Search& search = searches[first / beams];
      std::vector<Offers> offers(beams);
      for (int beam = 0; beam < beams; ++beam) {
        if (rows[first + beam].position == DecoderRow::kIdle) continue;
        const Hypothesis& hypothesis = search.beams[beam];
        const float* row = logits.row<float>(first + beam);
        const auto [others, times] = tallies(hypothesis, row, rules);
        const AllowedTokens allowed = allowed_tokens(hypothesis, rules);
        Shortlist list(search, hypothesis, beams, row, others, times);
        for (int32_t id = 0; id < rules.first_time; ++id) {
          if (is_allowed(id, allowed, rules) && row[id] > list.floor) list.show(id, row[id]);
        }
        offers[beam] = list.offers;
      }
      advance_beams(search, rows + first, offers.data(), beams, rules);
    }
  }

  void cross_weights(Matrix out, Matrix q, const DecoderRow* rows, CacheSection section, int head,
                     const int32_t* lengths) override {
    for (int r = 0; r < out.rows; ++r) {
      const Matrix keys = cached(rows[r].sound, section, q.columns, lengths[r])[0];
      const Vector query = read(q.slice_columns(head * kDecoderHead, kDecoderHead), r);
      Vector scores(lengths[r]);
      for (int t = 0; t < lengths[r]; ++t) {
        scores[t] = std::inner_product(query.begin(), query.end(),
                                       keys.row<float>(t) + head * kDecoderHead, 0.0) /
                    std::sqrt(kDecoderHead);
      }
      const double total = log_sum_exp(scores);
      for (double& score : scores) score = std::exp(score - total);
      write(out.slice_columns(0, lengths[r]), r, scores);
    }
  }

  void add_alignment(Matrix out, Matrix weights, const Batch& batch, const int32_t* lengths,
                     bool accumulate) override {
    for (const Span span : std::span(batch.spans, batch.count)) {
      const int length = lengths[span.start];
      std::vector<float> memory;
      const Matrix standard = standardise_columns(
          memory, weights.slice_rows(span.start, span.length).slice_columns(0, length));
      for (int r = 0; r < span.length; ++r) {
        Vector medians(length);
        for (int c = 0; c < length; ++c) {
          Vector nearby;
          for (int j = c - kMedianReach; j <= c + kMedianReach; ++j) {
            nearby.push_back(standard.row<float>(r)[mirrored_column(j, length)]);
          }
          std::ranges::sort(nearby);
          medians[c] = length > kMedianReach ? nearby[kMedianReach] : standard.row<float>(r)[c];
        }
        write(out.slice_columns(0, length), span.start + r, medians, accumulate);
      }
    }
  }
};

}  // namespace

std::unique_ptr<DecoderOps> make_decoder() { return std::make_unique<ReferenceDecoder>(); }

}  // namespace harken::reference
