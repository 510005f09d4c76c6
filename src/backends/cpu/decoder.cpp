#include "backends/cpu/decoder.h"

#include "backends/cpu/head.h"
#include "backends/cpu/tokens.h"

namespace harken::cpu {
namespace {

class CpuDecoder final : public DecoderOps {
 public:
  CpuDecoder(Machine& machine, Precision precision) : machine_(machine), precision_(precision) {}

  size_t cache_bytes(int capacity, int width) const override {
    return round_up(Head::bytes(precision_, capacity, kDecoderHead) * (width / kDecoderHead),
                    kBufferAlignment);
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

  void cross_attention(Matrix out, Matrix q, const DecoderRow* rows,
                       CacheSection section) override {
    run_cached(out, rows, section,
               [&](Span run, Span columns, const Head& head, Workspace& workspace) {
                 head.attend(part_of(out, run, columns), part_of(q, run, columns), section.capacity,
                             0, workspace);
               });
  }

  void causal_attention(Matrix out, Matrix q, Matrix k, Matrix v, const DecoderRow* rows,
                        CacheSection section) override {
    run_cached(out, rows, section,
               [&](Span run, Span columns, const Head& head, Workspace& workspace) {
                 const int first = rows[run.start].position;
                 head.store(first, part_of(k, run, columns), part_of(v, run, columns));
                 head.attend(part_of(out, run, columns), part_of(q, run, columns), first + 1, 1,
                             workspace);
               });
  }

  void choose_tokens(Hypothesis* hypotheses, DecoderRow* rows, Matrix logits,
                     const TokenRules& rules) override {
    cpu::choose_tokens(machine_, hypotheses, rows, logits, rules);
  }

 private:
  Head cached_head(const DecoderRow& row, CacheSection section, int head) const {
    std::byte* memory = static_cast<std::byte*>(row.cache) + section.offset +
                        head * Head::bytes(precision_, section.capacity, kDecoderHead);
    return {machine_, precision_, memory, section.capacity, kDecoderHead};
  }

  // Calls task(rows, head's columns, head, workspace) for each head of each run of rows that share
  // a cache, and clears the idle rows of `out`.
  template <class Task>
  void run_cached(Matrix out, const DecoderRow* rows, CacheSection section, const Task& task) {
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
      task(run, Span{head * kDecoderHead, kDecoderHead},
           cached_head(rows[run.start], section, head), workspace);
    });
  }

  Machine& machine_;
  Precision precision_;
  std::vector<Span> runs_;
};

}  // namespace

std::unique_ptr<DecoderOps> make_decoder(Machine& machine, Precision precision) {
  return std::make_unique<CpuDecoder>(machine, precision);
}

}  // namespace harken::cpu
