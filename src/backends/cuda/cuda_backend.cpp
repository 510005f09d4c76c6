#include "backends/cuda/cuda_backend.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backends/cuda/decoder.h"
#include "backends/cuda/products.h"
#include "base/error.h"
#include "base/numeric.h"

namespace harken::cuda {
namespace {

static_assert(kFrameSamples == FilterBankSpec::kFrame && kHopSamples == FilterBankSpec::kHop);

struct CudaFilterBank : FilterBank {
  Buffer memory;              // MelTables, then the filters' runs
  LogMelArguments arguments;  // the fields that do not change
};

// Puts each filter's non-zero run in a column of `runs`.
MelTables tabulate(const FilterBankSpec& spec, std::vector<float>& runs) {
  MelTables tables = {};
  for (int k = 0; k < spec.dft_size; ++k) {
    const double angle = -2 * std::numbers::pi * k / spec.dft_size;
    tables.roots[k][0] = static_cast<float>(std::cos(angle));
    tables.roots[k][1] = static_cast<float>(std::sin(angle));
  }
  std::ranges::copy(spec.window, tables.window);
  const int bins = spec.dft_size / 2 + 1;
  for (int mel = 0; mel < spec.mels; ++mel) {
    const float* filter = &spec.filters[static_cast<size_t>(mel) * bins];
    int first = 0;
    int end = bins;
    while (first < end && filter[first] == 0) ++first;
    while (first < end && filter[end - 1] == 0) --end;
    tables.runs[mel] = {static_cast<int16_t>(first), static_cast<int16_t>(end - first)};
    runs.resize(std::max<size_t>(runs.size(), static_cast<size_t>(end - first) * kMostMels));
    for (int bin = first; bin < end; ++bin) runs[(bin - first) * kMostMels + mel] = filter[bin];
  }
  return tables;
}

class CudaOps final : public Ops {
 public:
  CudaOps(const Driver& driver, const CardFacts& facts, const Code& code, Precision precision)
      : device_(driver, facts, code), staging_(device_), products_(device_, staging_) {
    const Card& card = device_.card();
    const bool bf16 = precision == Precision::kFast && card.has_bf16();
    const double operations_per_clock = bf16 ? 1500 : 100;  // of a multiprocessor, in a whole model
    traits_ = {
        .name = concat(card.name, " (cuda:", facts.ordinal, ")"),
        .operand_type = bf16 ? Type::kBF16 : Type::kF32,
        .operations_per_second = operations_per_clock * card.multiprocessors * card.clock_khz * 1e3,
        .asynchronous = true,
        .lanes = Device::kLanes};
  }

  const Traits& traits() const override { return traits_; }

  size_t free_memory() const override { return device_.free_memory(); }

  Buffer allocate(size_t bytes) override { return device_.allocate(bytes); }

  void upload(void* to, std::span<const std::byte> from) override { staging_.upload(to, from); }

  void download(std::span<std::byte> to, const void* from) override { staging_.download(to, from); }

  std::unique_ptr<Linear> load_linear(const Int8Matrix& weights,
                                      std::span<const float> bias) override {
    return products_.load(weights, bias);
  }

  std::unique_ptr<Linear> load_linear(std::span<const float> weights, int outputs,
                                      std::span<const float> bias, Precision precision) override {
    const bool bf16 = precision == Precision::kFast && traits_.operand_type == Type::kBF16;
    return products_.load(weights, outputs, bias, bf16 ? Format::kPackedBF16 : Format::kRowsF32);
  }

  std::unique_ptr<FilterBank> load_filter_bank(const FilterBankSpec& spec) override {
    std::vector<float> runs;
    const MelTables tables = tabulate(spec, runs);
    auto bank = std::make_unique<CudaFilterBank>();
    bank->memory = allocate(sizeof tables + runs.size() * sizeof(float));
    auto* on_card = static_cast<MelTables*>(bank->memory.get());
    upload(on_card, std::as_bytes(std::span(&tables, 1)));
    upload(on_card + 1, std::as_bytes(std::span(runs)));
    bank->arguments = {.tables = on_card,
                       .dft_size = spec.dft_size,
                       .remove_mean = spec.remove_mean,
                       .preemphasis = spec.preemphasis,
                       .floor = spec.floor};
    return bank;
  }

  void replay(const ReplayKey& key, const std::function<void()>& work) override {
    // Or the next lane's uploads would wait for all this work, and not only for the copies.
    if (device_.card().is_shared) staging_.end_segment();
    device_.replay(key, work);
  }

  void use_lane(int lane, int lanes) override {
    staging_.end_segment();
    device_.use_lane(lane, lanes);
  }

  void log_mel(Matrix out, const Batch& frames, const float* samples, const Span* clips,
               const FilterBank& bank) override {
    LogMelArguments arguments = static_cast<const CudaFilterBank&>(bank).arguments;
    arguments.out = out;
    arguments.frames = frames.spans;
    arguments.samples = samples;
    arguments.clips = clips;
    device_.launch(kernel::log_mel, {ceil_div(frames.longest, kBlockWarps), frames.count},
                   arguments);
  }

  void limit_range(Matrix x, const Batch& batch, float range, float scale, float offset) override {
    auto* peaks = device_.results<float>(static_cast<size_t>(batch.count) * kRangeParts);
    for (const auto pass : {kernel::find_peaks, kernel::limit_range}) {
      device_.launch(pass, {kRangeParts, batch.count},
                     {x, batch.spans, peaks, range, scale, offset});
    }
  }

  void stack_frames(Matrix out, const Batch& rows, Matrix in, const Span* frames,
                    const Stacking& stacking) override {
    device_.launch(kernel::stack_frames, {ceil_div(rows.longest, kBlockWarps), rows.count},
                   {out, in, rows.spans, frames, stacking.shift, stacking.scale, stacking.width,
                    stacking.step, stacking.left, stacking.repeat_edges});
  }

  void gather_rows(Matrix out, Matrix table, const int32_t* indices, bool accumulate) override {
    device_.launch(kernel::gather_rows, {ceil_div(out.rows, kBlockWarps)},
                   {out, table, indices, accumulate});
  }

  void mix_rows(Matrix out, Matrix in, const RowMix* mixes, const float* weights) override {
    device_.launch(kernel::mix_rows, {ceil_div(out.rows, kBlockWarps)}, {out, in, mixes, weights});
  }

  void norm(Matrix out, Matrix in, const Norm& norm) override { products_.norm(out, in, norm); }

  void linear(Matrix out, Matrix in, const Linear& weights, Epilogue epilogue) override {
    products_.linear(out, in, {}, weights_of(weights), epilogue);
  }

  void norm_linear(Matrix out, Matrix in, const Norm& norm, const Linear& weights,
                   Epilogue epilogue) override {
    products_.linear(out, in, norm, weights_of(weights), epilogue);
  }

  void feed_forward(Matrix x, Matrix hidden, const Norm& norm, const Linear& up,
                    Activation activation, const Linear& down) override {
    products_.feed_forward(x, hidden, norm, weights_of(up), activation, weights_of(down));
  }

  void end_layer(Matrix x, Matrix projected, Matrix hidden, Matrix context,
                 const LayerEnd& layer) override {
    if (!products_.end_layer_at_once(x, projected, context, layer)) {
      Ops::end_layer(x, projected, hidden, context, layer);
    }
  }

  void cross_attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads, const Batch& queries,
                       const Span* keys) override {
    attend({out, q, k, {.v = v, .spans = queries.spans}, keys}, heads, queries);
  }

  void fsmn(Matrix out, Matrix v, const Memory& memory, const Batch& batch,
            bool accumulate) override {
    device_.launch(kernel::fsmn, {ceil_div(batch.longest, kBlockWarps), batch.count},
                   {out, v, memory.taps, batch.spans, memory.left, accumulate});
  }

  void attention_and_fsmn(Matrix context, Matrix x, Matrix q, Matrix k, Matrix v, int heads,
                          const Memory& memory, const Batch& batch, bool accumulate) override {
    if (v.type == Type::kF32) {
      return Ops::attention_and_fsmn(context, x, q, k, v, heads, memory, batch, accumulate);
    }
    attend({context, q, k, {x, v, memory.taps, batch.spans, memory.left, accumulate}, batch.spans},
           heads, batch);
  }

  void softmax(Matrix out, Matrix logits, int first) override {
    device_.launch(kernel::softmax, {out.rows}, {out, logits, first});
  }

  void top_tokens(TopTokens* out, Matrix in, const Linear& head, const uint8_t* allowed,
                  int count) override {
    products_.top_tokens(out, in, weights_of(head), allowed, count);
  }

  DecoderOps& decoder() override { return *decoder_; }

 private:
  void attend(AttentionArguments arguments, int heads, const Batch& batch) {
    const AttentionPlan plan =
        plan_attention(device_.card(), batch, heads, arguments.q.columns / heads, arguments.q.type,
                       arguments.memory.out.data != nullptr);
    arguments.height = plan.height;
    device_.launch(plan.kernel, plan.launch, arguments);
  }

  Device device_;
  Staging staging_;
  Products products_;
  Traits traits_;
  std::unique_ptr<DecoderOps> decoder_ = make_decoder(device_, traits_);
};

}  // namespace

std::unique_ptr<Ops> open_card(const Driver& driver, const CardFacts& card, const Code& code,
                               Precision precision) {
  return std::make_unique<CudaOps>(driver, card, code, precision);
}

}  // namespace harken::cuda
