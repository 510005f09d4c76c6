#include "backends/cuda/decoder.h"

#include <algorithm>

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

  size_t sound_cache_bytes(int capacity, int width) const override {
    if (!keeps_bytes()) return cache_bytes(capacity, width);
    return round_up<size_t>(sizeof(SoundRun) * ceil_div(capacity, kWarp) * width / kDecoderHead,
                            256);
  }

  void embed_tokens(Matrix out, const Linear& table, Matrix positions,
                    const DecoderRow* rows) override {
    device_.launch(kernel::embed_tokens, {out.rows, ceil_div(out.columns, kBlock)},
                   {out, positions, weights_of(table), rows});
  }

  void fill_cache(const DecoderRow* rows, CacheSection section, Matrix k, Matrix v) override {
    const CacheArguments arguments = {
        .k = k, .v = v, .rows = rows, .offset = section.offset, .capacity = section.capacity};
    if (keeps_bytes()) {
      device_.launch(kernel::fill_sound_cache,
                     cache_shape(k.rows / section.capacity, k.columns, section), arguments);
    } else {
      device_.launch(kernel::fill_cache,
                     {.x = ceil_div(k.rows, kBlockWarps), .touches_caches = true}, arguments);
    }
  }

  void cross_attention(Matrix out, Matrix q, const DecoderRow* rows,
                       CacheSection section) override {
    if (!keeps_bytes()) return causal_attention(out, q, {}, {}, rows, section);  // storing nothing
    Launch shape = cache_shape(out.rows, q.columns, section);
    const CacheArguments arguments = attention_arguments(shape, out, q, {}, {}, rows, section);
    // A head is split only to fill the card.
    const int wanted =
        std::max(4 * device_.card().multiprocessors / std::max(shape.x * shape.y, 1), 1);
    shape.z = ceil_div(shape.z, ceil_div(shape.z, wanted));
    device_.launch(kernel::sound_attention, shape, arguments);
  }

  void causal_attention(Matrix out, Matrix q, Matrix k, Matrix v, const DecoderRow* rows,
                        CacheSection section) override {
    Launch shape = cache_shape(out.rows, q.columns, section);
    shape.z = ceil_div(section.capacity, kKeysPerBlock);
    shape.threads = kAttentionBlock;
    device_.launch(
        q.type == Type::kF32 ? kernel::cached_attention_f32 : kernel::cached_attention_bf16, shape,
        attention_arguments(shape, out, q, k, v, rows, section));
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
    device_.launch(kernel::offer_tokens, {shape.x, shape.y}, arguments);
    device_.launch(kernel::follow_offers, {.x = logits.rows / beams, .touches_caches = true},
                   arguments);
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
  bool keeps_bytes() const { return traits_.operand_type == Type::kBF16; }

  static Launch cache_shape(int rows, int width, CacheSection section) {
    return {.x = rows,
            .y = width / kDecoderHead,
            .z = ceil_div(section.capacity, kStretchKeys),
            .touches_caches = true};
  }

  CacheArguments attention_arguments(const Launch& shape, Matrix out, Matrix q, Matrix k, Matrix v,
                                     const DecoderRow* rows, CacheSection section) {
    const size_t heads = static_cast<size_t>(shape.x) * shape.y;
    return {out,
            q,
            k,
            v,
            rows,
            device_.results<PartialAttention>(heads * shape.z),
            device_.arrivals(heads),
            section.offset,
            section.capacity};
  }

  static Launch tally_shape(Matrix logits, const TokenRules& rules) {
    return {.x = logits.rows,
            .y = ceil_div(rules.first_time, kIdsPerBlock) +
                 ceil_div(rules.vocabulary - rules.first_time, kIdsPerBlock),
            .touches_caches = true};
  }

  Device& device_;
  const Traits& traits_;
};

}  // namespace

std::unique_ptr<DecoderOps> make_decoder(Device& device, const Traits& traits) {
  return std::make_unique<CudaDecoder>(device, traits);
}

}  // namespace harken::cuda
