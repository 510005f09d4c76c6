#include "backends/cuda/decoder.h"

#include "backends/cuda/products.h"
#include "base/numeric.h"

namespace harken::cuda {
namespace {

class CudaDecoder final : public DecoderOps {
 public:
  CudaDecoder(Device& device, const Traits& traits) : device_(device), traits_(traits) {}

  size_t cache_bytes(int capacity, int width) const override {
    return round_up<size_t>(2 * size_of(traits_.operand_type) * capacity * width, 256);
  }

  void embed_tokens(Matrix out, const Linear& table, Matrix positions,
                    const DecoderRow* rows) override {
    device_.launch(kernel::embed_tokens, {out.rows, ceil_div(out.columns, kBlock)},
                   {out, positions, weights_of(table), rows});
  }

  void fill_cache(const DecoderRow* rows, CacheSection section, Matrix k, Matrix v) override {
    device_.launch(
        kernel::fill_cache, {ceil_div(k.rows, kBlockWarps)},
        {.k = k, .v = v, .rows = rows, .offset = section.offset, .capacity = section.capacity});
  }

  void cross_attention(Matrix out, Matrix q, const DecoderRow* rows,
                       CacheSection section) override {
    causal_attention(out, q, {}, {}, rows, section);  // the same kernel, with nothing to store
  }

  void causal_attention(Matrix out, Matrix q, Matrix k, Matrix v, const DecoderRow* rows,
                        CacheSection section) override {
    const Launch shape = {out.rows, q.columns / kDecoderHead,
                          ceil_div(section.capacity, kKeysPerBlock)};
    const size_t heads = static_cast<size_t>(shape.x) * shape.y;
    device_.launch(
        q.type == Type::kF32 ? kernel::cached_attention_f32 : kernel::cached_attention_bf16, shape,
        {out, q, k, v, rows, device_.results<PartialAttention>(heads * shape.z),
         device_.arrivals(heads), section.offset, section.capacity});
  }

  void choose_tokens(Hypothesis* hypotheses, DecoderRow* rows, Matrix logits,
                     const TokenRules& rules) override {
    const Launch shape = tally_shape(logits, rules);
    device_.launch(kernel::choose_tokens, shape,
                   {hypotheses, rows, logits, rules,
                    device_.results<Tally>(static_cast<size_t>(shape.x) * shape.y),
                    device_.arrivals(logits.rows)});
  }

  void search_tokens(Search* searches, DecoderRow* rows, int beams, Matrix logits,
                     const TokenRules& rules) override {
    const Launch shape = tally_shape(logits, rules);
    const size_t tallies = static_cast<size_t>(shape.x) * shape.y;
    auto* partials =
        device_.results<Tally>(tallies + ceil_div(logits.rows * sizeof(Offers), sizeof(Tally)));
    const SearchArguments arguments = {
        {nullptr, rows, logits, rules, partials, device_.arrivals(logits.rows)},
        searches,
        reinterpret_cast<Offers*>(partials + tallies),
        beams};
    device_.launch(kernel::offer_tokens, shape, arguments);
    device_.launch(kernel::follow_offers, {logits.rows / beams}, arguments);
  }

  void cross_weights(Matrix out, Matrix q, const DecoderRow* rows, CacheSection section, int head,
                     const int32_t* lengths) override {
    device_.launch(
        kernel::cross_weights, {out.rows},
        {{.out = out, .q = q, .rows = rows, .offset = section.offset, .capacity = section.capacity},
         lengths,
         head});
  }

  void add_alignment(Matrix out, Matrix weights, const Batch& batch, const int32_t* lengths,
                     bool accumulate) override {
    device_.launch(kernel::add_alignment, {ceil_div(out.columns, kAlignedColumns), batch.count},
                   {out, weights, batch.spans, lengths, accumulate});
  }

 private:
  static Launch tally_shape(Matrix logits, const TokenRules& rules) {
    return {logits.rows, ceil_div(rules.first_time, kIdsPerBlock) +
                             ceil_div(rules.vocabulary - rules.first_time, kIdsPerBlock)};
  }

  Device& device_;
  const Traits& traits_;
};

}  // namespace

std::unique_ptr<DecoderOps> make_decoder(Device& device, const Traits& traits) {
  return std::make_unique<CudaDecoder>(device, traits);
}

}  // namespace harken::cuda
