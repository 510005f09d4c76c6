#include "backends/cpu/attention.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace harken::cpu {
namespace {

constexpr int kDecoderHead = 64;
constexpr int kWidestHead = 128;
// 128 products of int16 queries and keys within this fit in 32 bits.
constexpr int kLargestKey = 4095;
// Queries whose scores are in memory together.
constexpr int kQueryBlock = 12;

// A head's part of each row is too short for the processor to fetch ahead by itself, and was often
// written by another core.
constexpr int kRowsAhead = 4;
[[gnu::always_inline]] inline void prefetch_row(Matrix matrix, int row) {
  if (row >= matrix.rows) return;
  for (int c = 0; c < matrix.columns; c += kPanel) __builtin_prefetch(matrix.row<float>(row) + c);
}

Matrix part_of(Matrix matrix, Span rows, Span columns) {
  return matrix.slice_rows(rows.start, rows.length).slice_columns(columns.start, columns.length);
}

}  // namespace

// One head's keys and values, laid out for Product. With n values in a word:
//   keys    [capacity / 16][width / n][16] words, for scores = queries · keys
//   values  [width / 16][capacity / n][16] words, for out = weights · values
//   then, for int16, the scale of each key and of each value
// The encoder makes one in scratch memory, and a cache section is a row of them.
class Attention::Head {
 public:
  static size_t bytes(Precision precision, int capacity, int width) {
    const size_t per_key = precision == Precision::kFast ? sizeof(int16_t) * width + sizeof(float)
                                                         : sizeof(float) * width;
    return 2 * per_key * round_up(capacity, kPanel);
  }

  Head(const Machine& machine, Precision precision, std::byte* memory, int capacity, int width)
      : machine_(machine),
        is_int16_(precision == Precision::kFast),
        width_(width),
        capacity_(round_up(capacity, kPanel)),
        keys_(memory),
        values_(keys_ + matrix_bytes()),
        scales_(reinterpret_cast<float*>(values_ + matrix_bytes())) {}

  // Writes positions from `first` on.
  void store(int first, Matrix k, Matrix v) const {
    for (int r = 0; r < k.rows; ++r) {
      prefetch_row(k, r + kRowsAhead);
      prefetch_row(v, r + kRowsAhead);
      store_key(first + r, k.row<float>(r));
      store_value(first + r, v.row<float>(r));
    }
  }

  // Row r attends to the first `keys + growth * r` positions.
  void attend(Matrix out, Matrix q, int keys, int growth, Workspace& workspace) const {
    for (int first = 0; first < q.rows; first += kQueryBlock) {
      const int count = std::min(kQueryBlock, q.rows - first);
      for (int r = 0; r < count; ++r) prefetch_row(q, first + count + r);
      attend_block(out.slice_rows(first, count), q.slice_rows(first, count), keys + growth * first,
                   growth, workspace);
    }
  }

 private:
  int words(int values) const { return is_int16_ ? ceil_div(values, 2) : values; }
  size_t matrix_bytes() const {
    return static_cast<size_t>(capacity_) * words(width_) * kWordBytes;
  }
  size_t key_panel_bytes() const { return static_cast<size_t>(words(width_)) * kLineBytes; }
  size_t value_panel_bytes() const { return static_cast<size_t>(words(capacity_)) * kLineBytes; }

  void store_key(int position, const float* key) const {
    alignas(kLineBytes) std::byte rounded[kWidestHead * sizeof(int16_t)];
    const std::byte* from = bytes_of(key);
    if (is_int16_) {
      scales_[position] = machine_.kernels.round_to_int16(rounded, key, width_, kLargestKey);
      from = rounded;
    }
    std::byte* to = keys_ + position / kPanel * key_panel_bytes() + position % kPanel * kWordBytes;
    for (int word = 0, count = words(width_); word < count; ++word) {
      std::memcpy(to + word * kLineBytes, from + word * kWordBytes, kWordBytes);
    }
  }

  void store_value(int position, const float* value) const {
    if (!is_int16_) {
      for (int panel = 0; panel < width_ / kPanel; ++panel) {
        std::memcpy(values_ + panel * value_panel_bytes() + position * kLineBytes,
                    value + panel * kPanel, kLineBytes);
      }
      return;
    }
    alignas(kLineBytes) uint16_t rounded[kWidestHead];
    scales_[capacity_ + position] = machine_.kernels.round_to_int16(
        reinterpret_cast<std::byte*>(rounded), value, width_, kLargestValue);
    // An even position starts a word, and the next one completes it.
    for (int panel = 0; panel < width_ / kPanel; ++panel) {
      auto* line = reinterpret_cast<uint32_t*>(values_ + panel * value_panel_bytes() +
                                               position / 2 * kLineBytes);
      const uint16_t* from = rounded + panel * kPanel;
      if (position % 2 == 0) {
        for (int c = 0; c < kPanel; ++c) line[c] = from[c];
      } else {
        for (int c = 0; c < kPanel; ++c) line[c] = (line[c] & 0xFFFF) | uint32_t{from[c]} << 16;
      }
    }
  }

  void attend_block(Matrix out, Matrix q, int keys, int growth, Workspace& workspace) const {
    const RowKernels& kernels = machine_.kernels;
    Multiply* const kernel = is_int16_ ? machine_.isa.multiply_int16 : machine_.isa.multiply_f32;
    const int most_keys = keys + growth * (q.rows - 1);
    const float softness = 1 / std::sqrt(static_cast<float>(width_));
    const auto bytes_at = [](Matrix matrix, int row) {
      return reinterpret_cast<std::byte*>(matrix.row<float>(row));
    };

    float factors[kQueryBlock];
    const Matrix queries = is_int16_ ? workspace.row.matrix(q.rows, words(width_)) : q;
    for (int r = 0; r < q.rows; ++r) {
      factors[r] = softness;
      if (!is_int16_) continue;
      factors[r] *=
          kernels.round_to_int16(bytes_at(queries, r), q.row<float>(r), width_, kLargestKey);
    }
    const Matrix scores = workspace.sums.matrix(q.rows, most_keys);
    multiply(kernel, scores, queries, {keys_, key_panel_bytes()});

    const Matrix weights = is_int16_ ? workspace.inputs.matrix(q.rows, words(most_keys)) : scores;
    for (int r = 0; r < q.rows; ++r) {
      const int count = keys + growth * r;
      const Scores row = {scores.row<float>(r), count, factors[r], scales_,
                          is_int16_ ? scales_ + capacity_ : nullptr};
      factors[r] =
          is_int16_ ? kernels.weigh_int16(bytes_at(weights, r), row) : kernels.weigh_f32(row);
      std::fill(weights.row<float>(r) + words(count), weights.row<float>(r) + weights.columns, 0);
    }
    const Matrix mixed = workspace.outputs.matrix(q.rows, width_);
    multiply(kernel, mixed, weights, {values_, value_panel_bytes()}, out);
    for (int r = 0; r < q.rows; ++r) {
      kernels.scale_sums(out.row<float>(r), mixed.row<float>(r), width_, factors[r], is_int16_);
    }
  }

  const Machine& machine_;
  bool is_int16_;
  int width_;
  int capacity_;
  std::byte* keys_;
  std::byte* values_;
  float* scales_;
};

size_t Attention::cache_bytes(int capacity, int width) const {
  return round_up(Head::bytes(precision_, capacity, kDecoderHead) * (width / kDecoderHead),
                  kBufferAlignment);
}

Attention::Head Attention::cached_head(const DecoderRow& row, CacheSection section,
                                       int head) const {
  std::byte* memory = static_cast<std::byte*>(row.cache) + section.offset +
                      head * Head::bytes(precision_, section.capacity, kDecoderHead);
  return {machine_, precision_, memory, section.capacity, kDecoderHead};
}

void Attention::attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads, const Batch& batch) {
  // Each task lays out its own keys, which costs about as much as 30 queries do. So a head's
  // queries are split only as far as it takes to give every thread an equal share.
  constexpr int kFewestQueries = 48;
  if (batch.count == 0) return;
  const int width = q.columns / heads;
  const int wholes = batch.count * heads;
  const int threads = machine_.threads();
  const int wanted_parts = wholes % threads == 0 ? 1 : ceil_div(3 * threads, wholes);
  machine_.run(wholes * wanted_parts, [&](int index, Workspace& workspace) {
    const Span sequence = batch.spans[index / wanted_parts / heads];
    const Span columns = {index / wanted_parts % heads * width, width};
    const int share = std::max(kFewestQueries, ceil_div(sequence.length, wanted_parts));
    const int first = index % wanted_parts * share;
    if (first >= sequence.length) return;
    const Span queries = {sequence.start + first, std::min(share, sequence.length - first)};

    auto* memory =
        workspace.panels.reserve<std::byte>(Head::bytes(precision_, sequence.length, width));
    const Head head(machine_, precision_, memory, sequence.length, width);
    head.store(0, part_of(k, sequence, columns), part_of(v, sequence, columns));
    head.attend(part_of(out, queries, columns), part_of(q, queries, columns), sequence.length, 0,
                workspace);
  });
}

void Attention::fill_cache(const DecoderRow* rows, CacheSection section, Matrix k, Matrix v) {
  // A panel of positions at a time, across all heads, reads `k` and `v` in order.
  const int panels = ceil_div(section.capacity, kPanel);
  machine_.run(k.rows / section.capacity * panels, [&](int index, Workspace& /*workspace*/) {
    const int window = index / panels;
    const int first = index % panels * kPanel;
    const Span source = {window * section.capacity + first,
                         std::min(kPanel, section.capacity - first)};
    for (int head = 0; head < k.columns / kDecoderHead; ++head) {
      const Span columns = {head * kDecoderHead, kDecoderHead};
      cached_head(rows[window], section, head)
          .store(first, part_of(k, source, columns), part_of(v, source, columns));
    }
  });
}

template <class Task>
void Attention::run_cached(Matrix out, const DecoderRow* rows, CacheSection section,
                           const Task& task) {
  runs_.clear();
  for (int r = 0; r < out.rows; ++r) {
    if (rows[r].position == DecoderRow::kIdle) {
      std::fill_n(out.row<float>(r), out.columns, 0);
    } else if (r > 0 && rows[r - 1].position != DecoderRow::kIdle &&
               rows[r - 1].cache == rows[r].cache) {
      ++runs_.back().length;
    } else {
      runs_.push_back({r, 1});
    }
  }
  const int heads = out.columns / kDecoderHead;
  machine_.run(static_cast<int>(runs_.size()) * heads, [&](int index, Workspace& workspace) {
    const Span run = runs_[index / heads];
    const int head = index % heads;
    task(run, Span{head * kDecoderHead, kDecoderHead}, cached_head(rows[run.start], section, head),
         workspace);
  });
}

void Attention::cross_attention(Matrix out, Matrix q, const DecoderRow* rows,
                                CacheSection section) {
  run_cached(out, rows, section,
             [&](Span run, Span columns, const Head& head, Workspace& workspace) {
               head.attend(part_of(out, run, columns), part_of(q, run, columns), section.capacity,
                           0, workspace);
             });
}

void Attention::causal_attention(Matrix out, Matrix q, Matrix k, Matrix v, const DecoderRow* rows,
                                 CacheSection section) {
  run_cached(
      out, rows, section, [&](Span run, Span columns, const Head& head, Workspace& workspace) {
        const int first = rows[run.start].position;
        head.store(first, part_of(k, run, columns), part_of(v, run, columns));
        head.attend(part_of(out, run, columns), part_of(q, run, columns), first + 1, 1, workspace);
      });
}

}  // namespace harken::cpu
