#include "backends/cpu/decoder.h"

#include "backends/alignment_rules.h"
#include "backends/cpu/byte_head.h"
#include "backends/cpu/head.h"
#include "backends/cpu/tokens.h"

namespace harken::cpu {
namespace {

// Columns that add_alignment() takes together.
constexpr int kAlignedRun = 128;

// DecoderOps::add_alignment() for columns `run` of one sequence, which is all of both matrices.
void align_columns(Matrix out, Matrix weights, Span run, bool accumulate, Workspace& workspace) {
  constexpr int kWidth = kAlignedRun + 2 * kMedianReach;
  int sources[kWidth];
  for (int i = 0; i < kWidth; ++i) {
    sources[i] = mirrored_column(run.start - kMedianReach + i, weights.columns);
  }
  const Matrix nearby = workspace.sums.matrix(weights.rows, kWidth);
  const auto count = static_cast<float>(weights.rows);
  float means[kWidth] = {};
  float scales[kWidth] = {};
  for (int r = 0; r < nearby.rows; ++r) {
    for (int i = 0; i < kWidth; ++i)
      means[i] += nearby.row<float>(r)[i] = weights.row<float>(r)[sources[i]];
  }
  for (float& mean : means) mean /= count;
  for (int r = 0; r < nearby.rows; ++r) {
    auto* row = nearby.row<float>(r);
    for (int i = 0; i < kWidth; ++i) row[i] -= means[i], scales[i] += row[i] * row[i];
  }
  for (float& scale : scales) scale = 1 / std::sqrt(scale / count + kLeastVariance);
  for (int r = 0; r < nearby.rows; ++r) {
    float standard[kWidth];
    float medians[kAlignedRun];
    std::transform(scales, scales + kWidth, nearby.row<float>(r), standard, std::multiplies());
    for (int i = 0; i < kAlignedRun; ++i) medians[i] = median_of_seven(standard + i);
    const float* values = weights.columns > kMedianReach ? medians : standard + kMedianReach;
    float* to = out.row<float>(r) + run.start;
    for (int i = 0; i < run.length; ++i) to[i] = (accumulate ? to[i] : 0) + values[i];
  }
}

class CpuDecoder final : public DecoderOps {
 public:
  CpuDecoder(Machine& machine, Precision precision)
      : machine_(machine),
        arithmetic_(precision == Precision::kFast ? Arithmetic::kInt16 : Arithmetic::kF32),
        sound_in_bytes_(precision == Precision::kFast && ByteHead::suits(machine.isa)) {}

  size_t cache_bytes(int capacity, int width) const override {
    const size_t per_head =
        std::max(Head::bytes(arithmetic_, capacity, kDecoderHead), ByteHead::bytes(capacity));
    return round_up(per_head * (width / kDecoderHead), kBufferAlignment);
  }

  void embed_tokens(Matrix out, const Linear& table, Matrix positions,
                    const DecoderRow* rows) override {
    constexpr int kRowsPerTask = 16;
    const auto& weights = static_cast<const PanelLinear&>(table);
    machine_.run_ranges(out.rows, kRowsPerTask, [&](int first, int end, Workspace& /*workspace*/) {
      for (int r = first; r < end; ++r) {
        const DecoderRow& row = rows[r];
        for (int c = 0; c < out.columns; ++c) {
          out.row<float>(r)[c] =
              row.position == DecoderRow::kIdle
                  ? 0
                  : weights.weight(row.token, c) + positions.row<float>(row.position)[c];
        }
      }
    });
  }

  void fill_cache(const DecoderRow* rows, CacheSection section, Matrix k, Matrix v) override {
    // A run of positions at a time, across all heads, reads `k` and `v` in order.
    const int together = sound_in_bytes_ ? ByteHead::kStoredTogether : Head::kStoredTogether;
    const int runs = ceil_div(section.capacity, together);
    machine_.run(k.rows / section.capacity * runs, [&](int index, Workspace& /*workspace*/) {
      const int window = index / runs;
      const int first = index % runs * together;
      const Span source = {window * section.capacity + first,
                           std::min(together, section.capacity - first)};
      for (int head = 0; head < k.columns / kDecoderHead; ++head) {
        const Span columns = {head * kDecoderHead, kDecoderHead};
        with_sound_head(rows[window], section, head, [&](const auto& cached) {
          cached.store(first, part_of(k, source, columns), part_of(v, source, columns));
        });
      }
    });
  }

  void cross_attention(Matrix out, Matrix q, const DecoderRow* rows,
                       CacheSection section) override {
    run_cached(out, rows, &DecoderRow::sound,
               [&](Span run, Span columns, int head, Workspace& workspace) {
                 with_sound_head(rows[run.start], section, head, [&](const auto& cached) {
                   cached.attend(part_of(out, run, columns), part_of(q, run, columns),
                                 section.capacity, workspace);
                 });
               });
  }

  void causal_attention(Matrix out, Matrix q, Matrix k, Matrix v, const DecoderRow* rows,
                        CacheSection section) override {
    inherit(std::span(rows, out.rows), section, out.columns / kDecoderHead);
    run_cached(out, rows, &DecoderRow::text,
               [&](Span run, Span columns, int head, Workspace& workspace) {
                 const Head cached = cached_head(rows[run.start].text, section, head);
                 const int first = rows[run.start].position;
                 cached.store(first, part_of(k, run, columns), part_of(v, run, columns));
                 cached.attend(part_of(out, run, columns), part_of(q, run, columns), first + 1,
                               workspace, 1);
               });
  }

  void choose_tokens(Hypothesis* hypotheses, DecoderRow* rows, Matrix logits,
                     const TokenRules& rules) override {
    cpu::choose_tokens(machine_, hypotheses, rows, logits, rules);
  }

  void search_tokens(Search* searches, DecoderRow* rows, int beams, Matrix logits,
                     const TokenRules& rules) override {
    cpu::search_tokens(machine_, searches, rows, beams, logits, rules);
  }

  void cross_weights(Matrix out, Matrix q, const DecoderRow* rows, CacheSection section, int head,
                     const int32_t* lengths) override {
    constexpr int kRowsPerTask = 24;
    runs_.clear();
    for (int r = 0; r < out.rows; ++r) {
      const bool joins =
          r > 0 && rows[r - 1].sound == rows[r].sound && lengths[r - 1] == lengths[r];
      if (!joins || runs_.back().length == kRowsPerTask) runs_.push_back({r, 0});
      ++runs_.back().length;
    }
    machine_.run(static_cast<int>(runs_.size()), [&](int index, Workspace& workspace) {
      const Span run = runs_[index];
      const int length = lengths[run.start];
      Matrix scores;
      with_sound_head(rows[run.start], section, head, [&](const auto& cached) {
        scores =
            cached.score(part_of(q, run, {head * kDecoderHead, kDecoderHead}), length, workspace);
      });
      for (int r = 0; r < run.length; ++r) {
        auto* row = scores.row<float>(r);
        const float factor = machine_.kernels.weigh_f32(row, length);
        std::transform(row, row + length, out.row<float>(run.start + r),
                       [factor](float weight) { return factor * weight; });
      }
    });
  }

  void add_alignment(Matrix out, Matrix weights, const Batch& batch, const int32_t* lengths,
                     bool accumulate) override {
    const int runs = ceil_div(out.columns, kAlignedRun);
    machine_.run(batch.count * runs, [&](int index, Workspace& workspace) {
      const Span rows = batch.spans[index / runs];
      const Span columns = {0, lengths[rows.start]};
      const int first = index % runs * kAlignedRun;
      if (first >= columns.length) return;
      align_columns(part_of(out, rows, columns), part_of(weights, rows, columns),
                    {first, std::min(kAlignedRun, columns.length - first)}, accumulate, workspace);
    });
  }

 private:
  // A pass of its own, because a source is also being written in the step itself.
  void inherit(std::span<const DecoderRow> rows, CacheSection section, int heads) {
    const auto branches = [](const DecoderRow& row) {
      return row.position != DecoderRow::kIdle && row.source != nullptr;
    };
    if (std::ranges::none_of(rows, branches)) return;
    machine_.run(static_cast<int>(rows.size()) * heads, [&](int index, Workspace& /*workspace*/) {
      const DecoderRow& row = rows[index / heads];
      if (!branches(row)) return;
      cached_head(row.text, section, index % heads)
          .copy_from(cached_head(row.source, section, index % heads), row.position);
    });
  }

  Head cached_head(void* cache, CacheSection section, int head) const {
    std::byte* memory = static_cast<std::byte*>(cache) + section.offset +
                        head * Head::bytes(arithmetic_, section.capacity, kDecoderHead);
    return {machine_, arithmetic_, memory, section.capacity, kDecoderHead};
  }

  template <class Use>
  void with_sound_head(const DecoderRow& row, CacheSection section, int head,
                       const Use& use) const {
    static_assert(ByteHead::kWidth == kDecoderHead);
    if (!sound_in_bytes_) return use(cached_head(row.sound, section, head));
    std::byte* memory = static_cast<std::byte*>(row.sound) + section.offset;
    use(ByteHead(machine_, memory + head * ByteHead::bytes(section.capacity), section.capacity));
  }

  // Calls task(rows, head's columns, head, workspace) for each head of each run of rows that share
  // a cache, and clears the idle rows of `out`.
  template <class Task>
  void run_cached(Matrix out, const DecoderRow* rows, void* DecoderRow::*cache, const Task& task) {
    runs_.clear();
    for (int r = 0; r < out.rows; ++r) {
      if (rows[r].position == DecoderRow::kIdle) {
        std::fill_n(out.row<float>(r), out.columns, 0);
      } else if (r > 0 && rows[r - 1].position != DecoderRow::kIdle &&
                 rows[r - 1].*cache == rows[r].*cache) {
        ++runs_.back().length;
      } else {
        runs_.push_back({r, 1});
      }
    }
    const int heads = out.columns / kDecoderHead;
    machine_.run(static_cast<int>(runs_.size()) * heads, [&](int index, Workspace& workspace) {
      const Span run = runs_[index / heads];
      const int head = index % heads;
      task(run, Span{head * kDecoderHead, kDecoderHead}, head, workspace);
    });
  }

  Machine& machine_;
  Arithmetic arithmetic_;  // never bf16, whose tiles one query could not fill
  bool sound_in_bytes_;
  std::vector<Span> runs_;
};

}  // namespace

std::unique_ptr<DecoderOps> make_decoder(Machine& machine, Precision precision) {
  return std::make_unique<CpuDecoder>(machine, precision);
}

}  // namespace harken::cpu
