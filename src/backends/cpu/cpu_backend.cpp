#include "backends/cpu/cpu_backend.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "backends/cpu/attention.h"
#include "backends/cpu/decoder.h"
#include "backends/cpu/filter_bank.h"
#include "backends/cpu/linear.h"
#include "backends/cpu/machine.h"
#include "backends/cpu/tokens.h"
#include "base/error.h"
#include "base/host.h"

namespace harken {
namespace cpu {
namespace {

// For operations that only pass over memory: a few microseconds of work.
constexpr int kRowsPerTask = 16;
// Several times any core's cache, so larger batches only take more memory.
constexpr size_t kBatchBytesPerThread = size_t{16} << 20;

void stack_row(float* out, Matrix frames, int row, const Stacking& stacking) {
  for (int j = 0; j < stacking.width; ++j) {
    const int wanted = stacking.step * row - stacking.left + j;
    const int frame = std::max(0, std::min(wanted, frames.rows - 1));
    if (frames.rows > 0 && (frame == wanted || stacking.repeat_edges)) {
      std::copy_n(frames.row<float>(frame), frames.columns, out + j * frames.columns);
    } else {
      std::fill_n(out + j * frames.columns, frames.columns, 0);
    }
  }
  if (stacking.scale == nullptr) return;
  for (int c = 0; c < stacking.width * frames.columns; ++c) {
    out[c] = (out[c] + stacking.shift[c]) * stacking.scale[c];
  }
}

Matrix sequence_of(Matrix matrix, Span span) { return matrix.slice_rows(span.start, span.length); }

// Operands are f32: each product rounds its own inputs as it lays them out.
class CpuOps final : public Ops {
 public:
  CpuOps(const InstructionSet& isa, int threads, Precision precision)
      : machine_(isa, threads),
        attention_(machine_, precision),
        decoder_(make_decoder(machine_, precision)) {
    traits_.name =
        concat("CPU (", isa.title, ", ", threads, threads == 1 ? " thread)" : " threads)");
    const double slowdown = precision == Precision::kExact ? 4 : 1;
    traits_.operations_per_second = isa.int8_operations_per_second * threads / slowdown;
    traits_.useful_batch_bytes = threads * kBatchBytesPerThread;
  }

  const Traits& traits() const override { return traits_; }

  size_t free_memory() const override { return available_memory(); }

  Buffer allocate(size_t bytes) override {
    try {
      return {allocate_aligned(bytes), free_aligned};
    } catch (const std::bad_alloc&) {
      fail(ErrorCode::kOutOfMemory, "cannot allocate ", ceil_div<size_t>(bytes, 1'000'000),
           " MB of memory. Close other programs, or choose a smaller model.");
    }
  }

  void upload(void* to, std::span<const std::byte> from) override {
    constexpr size_t kBytesPerTask = 128 << 10;
    machine_.run(static_cast<int>(ceil_div(from.size(), kBytesPerTask)),
                 [&](int index, Workspace& /*workspace*/) {
                   const size_t first = index * kBytesPerTask;
                   std::copy_n(&from[first], std::min(kBytesPerTask, from.size() - first),
                               static_cast<std::byte*>(to) + first);
                 });
  }

  void download(std::span<std::byte> to, const void* from) override {
    std::copy_n(bytes_of(from), to.size(), to.begin());
  }

  std::unique_ptr<Linear> load_linear(const Int8Matrix& weights,
                                      std::span<const float> bias) override {
    return std::make_unique<PanelLinear>(weights, bias, machine_.isa.int8_offset);
  }

  std::unique_ptr<Linear> load_linear(std::span<const float> weights, int outputs,
                                      std::span<const float> bias,
                                      Precision /*precision*/) override {
    return std::make_unique<PanelLinear>(weights, outputs, bias);
  }

  std::unique_ptr<FilterBank> load_filter_bank(const FilterBankSpec& spec) override {
    return std::make_unique<FoldedFilterBank>(spec);
  }

  void log_mel(Matrix out, const Batch& frames, const float* samples, const Span* clips,
               const FilterBank& bank) override {
    static_cast<const FoldedFilterBank&>(bank).log_mel(machine_, out, frames, samples, clips);
  }

  void limit_range(Matrix x, const Batch& batch, float range, float scale, float offset) override {
    machine_.run(batch.count, [&](int i, Workspace& /*workspace*/) {
      const Matrix rows = sequence_of(x, batch.spans[i]);
      float peak = -INFINITY;
      for (int t = 0; t < rows.rows; ++t) {
        peak = std::max(peak, kernels().largest(rows.row<float>(t), x.columns));
      }
      for (int t = 0; t < rows.rows; ++t) {
        kernels().floored_affine(rows.row<float>(t), x.columns, peak - range, scale, offset);
      }
    });
  }

  void stack_frames(Matrix out, const Batch& rows, Matrix in, const Span* frames,
                    const Stacking& stacking) override {
    machine_.run_sequences(rows, kRowsPerTask, [&](int i, int first, int end, Workspace&) {
      for (int t = first; t < end; ++t) {
        stack_row(out.row<float>(rows.spans[i].start + t), sequence_of(in, frames[i]), t, stacking);
      }
    });
  }

  void gather_rows(Matrix out, Matrix table, const int32_t* indices, bool accumulate) override {
    for_each_row(out.rows, [&](int r) {
      if (indices[r] < 0) return;
      const float* from = table.row<float>(indices[r]);
      auto* to = out.row<float>(r);
      if (accumulate) {
        std::transform(from, from + out.columns, to, to, std::plus());
      } else {
        std::copy_n(from, out.columns, to);
      }
    });
  }

  void mix_rows(Matrix out, Matrix in, const RowMix* mixes, const float* weights) override {
    for_each_row(out.rows, [&](int r) {
      auto* to = out.row<float>(r);
      std::fill_n(to, out.columns, 0);
      for (int i = 0; i < mixes[r].count; ++i) {
        const float* from = in.row<float>(mixes[r].first_row + i);
        const float weight = weights[mixes[r].first_weight + i];
        for (int c = 0; c < out.columns; ++c) to[c] += weight * from[c];
      }
    });
  }

  void norm(Matrix out, Matrix in, const Norm& norm) override {
    machine_.run_ranges(out.rows, kRowsPerTask, [&](int first, int end, Workspace& /*workspace*/) {
      kernels().normalise(out.slice_rows(first, end - first), in.slice_rows(first, end - first),
                          norm);
    });
  }

  void linear(Matrix out, Matrix in, const Linear& weights, Epilogue epilogue) override {
    cpu::linear(machine_, out, in, nullptr, own(weights), epilogue);
  }

  void norm_linear(Matrix out, Matrix in, const Norm& norm, const Linear& weights,
                   Epilogue epilogue) override {
    cpu::linear(machine_, out, in, &norm, own(weights), epilogue);
  }

  void feed_forward(Matrix x, Matrix hidden, const Norm& norm, const Linear& up,
                    Activation activation, const Linear& down) override {
    cpu::feed_forward(machine_, x, hidden, norm, own(up), activation, own(down));
  }

  void end_layer(Matrix x, Matrix projected, Matrix hidden, Matrix context,
                 const LayerEnd& layer) override {
    if (!end_layer_alone(machine_, x, projected, context, layer))
      Ops::end_layer(x, projected, hidden, context, layer);
  }

  void cross_attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads, const Batch& queries,
                       const Span* keys) override {
    attention_.attention(out, q, k, v, heads, queries, keys, nullptr);
  }

  void rough_attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads,
                       const Batch& batch) override {
    attention_.rough_attention(out, q, k, v, heads, batch);
  }

  void attention_and_fsmn(Matrix context, Matrix x, Matrix q, Matrix k, Matrix v, int heads,
                          const Memory& memory, const Batch& batch, bool accumulate) override {
    const Attention::Fsmn fsmn = {x, memory, accumulate};
    attention_.attention(context, q, k, v, heads, batch, batch.spans, &fsmn);
  }

  void fsmn(Matrix out, Matrix v, const Memory& memory, const Batch& batch,
            bool accumulate) override {
    machine_.run_sequences(batch, kRowsPerTask, [&](int i, int first, int end, Workspace&) {
      const Span span = batch.spans[i];
      kernels().fsmn(sequence_of(out, span), sequence_of(v, span), memory, first, end, accumulate);
    });
  }

  void softmax(Matrix out, Matrix logits, int first) override {
    cpu::softmax(machine_, out, logits, first);
  }

  void top_tokens(TopTokens* out, Matrix in, const Linear& head, const uint8_t* allowed,
                  int count) override {
    cpu::top_tokens(machine_, out, in, own(head), allowed, count);
  }

  DecoderOps& decoder() override { return *decoder_; }

 private:
  const RowKernels& kernels() const { return machine_.kernels; }

  template <class Task>
  void for_each_row(int rows, const Task& task) {
    machine_.run_ranges(rows, kRowsPerTask, [&](int first, int end, Workspace& /*workspace*/) {
      for (int r = first; r < end; ++r) task(r);
    });
  }

  Machine machine_;
  Attention attention_;
  std::unique_ptr<DecoderOps> decoder_;
  Traits traits_;
};

}  // namespace
}  // namespace cpu

std::vector<std::string> cpu_instruction_sets() {
  std::vector<std::string> names;
  for (const cpu::InstructionSet& isa : cpu::usable_instruction_sets()) {
    names.emplace_back(isa.name);
  }
  return names;
}

std::unique_ptr<Ops> open_cpu(const CpuOptions& options) {
  constexpr int kMostThreads = 1024;
  if (options.threads < 0 || options.threads > kMostThreads) {
    fail(ErrorCode::kInvalidArgument, "cannot use ", options.threads, " threads: ask for 1 to ",
         kMostThreads, ", or 0 for one on each core");
  }
  std::string names;
  for (const cpu::InstructionSet& isa : cpu::usable_instruction_sets()) {
    if (options.instruction_set.empty() || options.instruction_set == isa.name) {
      const int threads = options.threads > 0 ? options.threads : usable_cores();
      return std::make_unique<cpu::CpuOps>(isa, threads, options.precision);
    }
    names += concat(names.empty() ? "" : ", ", isa.name);
  }
  fail(ErrorCode::kInvalidArgument, "this processor cannot run the instruction set \"",
       options.instruction_set, "\"; it can run ", names);
}

}  // namespace harken
