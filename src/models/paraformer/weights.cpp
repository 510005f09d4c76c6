#include "models/paraformer/weights.h"

#include "models/token_head.h"

namespace harken {
namespace {

constexpr float kNormEpsilon = 1e-12F;
constexpr const char* kEncoderNorm = "encoder.after_norm";
constexpr const char* kLastLayer = "decoder.decoders3.0";
constexpr const char* kHead = "decoder.output_layer";

std::string layer_name(size_t layer) { return concat("decoder.decoders.", layer); }

// The file has each input's taps together, and a product over stacked rows wants each tap's inputs.
DenseSource convolution_as_product(const TensorSet& tensors, int width) {
  const std::string name = "predictor.cif_conv1d";
  const auto read =
      [width, kernel = tensors.get(name + ".weight", {width, width, kPredictorTaps}).floats()](
          int output, std::span<float> row) {
        const float* taps = &kernel[output * row.size()];
        for (size_t i = 0; i < row.size(); ++i)
          row[i] = taps[i % width * kPredictorTaps + i / width];
      };
  return {.weights = {width, kPredictorTaps * width, read},
          .vectors = {.bias = tensors.get(name + ".bias", {width}).floats()}};
}

}  // namespace

// Every tensor is looked up first, so that a bad file's error does not depend on the threads.
ParaformerSource::ParaformerSource(const Gguf& file, Precision precision, ThreadPool& pool)
    : encoder(file, "pf.enc.", precision, arena),
      decoder_shape(read_sanm_shape(file, "pf.dec.", encoder.shape.width, kLastLayer)),
      tail_weight(static_cast<float>(file.number("pf.predictor.tail_threshold", 0, 1))) {
  const std::vector<std::string_view> vocabulary = read_pieces(file, "pf.", kHead);
  pieces.assign(vocabulary.begin(), vocabulary.end());
  const int depth = file.integer("pf.dec.num_blocks", 1, 1024);
  file.integer("pf.dec.att_layer_num", depth, depth);
  file.integer("pf.dec.decoders3", 1, 1);
  file.integer("pf.predictor.threshold", 1, 1);

  const int width = decoder_shape.width;
  const int hidden = decoder_shape.hidden;
  const auto dense = [&](const std::string& name, int outputs, int inputs, const std::string& norm,
                         bool has_bias = true) {
    return GgufDense(encoder.tensors, name, outputs, inputs, norm, precision, arena, has_bias);
  };
  const auto feed_forward = [&](const std::string& layer) -> ParaformerFeedForward<GgufDense> {
    const std::string name = layer + ".feed_forward";
    return {dense(name + ".w_1", hidden, width, layer + ".norm1"),
            dense(name + ".w_2", width, hidden, name + ".norm", false)};
  };
  for (int i = 0; i < depth; ++i) {
    const std::string layer = layer_name(i);
    layers.push_back({feed_forward(layer),
                      {dense(layer + ".src_attn.linear_q", width, width, layer + ".norm3"),
                       dense(layer + ".src_attn.linear_k_v", 2 * width, width, kEncoderNorm),
                       dense(layer + ".src_attn.linear_out", width, width, "")}});
  }
  last = feed_forward(kLastLayer);
  head = dense(kHead, static_cast<int>(pieces.size()), width, "decoder.after_norm");

  std::vector<GgufDense*> products = {&head, &last.up, &last.down};
  for (auto& [pair, attention] : layers) {
    products.insert(products.end(), {&pair.up, &pair.down, &attention.query,
                                     &attention.keys_and_values, &attention.out});
  }
  pool.run(static_cast<int>(encoder.layers.size()),
           [&](int task, int /*thread*/) { encoder.layers[task].round(); });
  pool.run(static_cast<int>(products.size()),
           [&](int task, int /*thread*/) { products[task]->round(); });
}

ParaformerWeights::ParaformerWeights(Ops& ops, const ParaformerSource& source)
    : store(ops, kNormEpsilon),
      encoder(ops, store, source.encoder),
      tail_weight(source.tail_weight),
      decoder_shape(source.decoder_shape),
      pieces(source.pieces) {
  const TensorSet& tensors = source.encoder.tensors;
  const int width = decoder_shape.width;
  encoder_norm = store.norm(tensors, kEncoderNorm, width);

  // The count of tokens is a floor, so the predictor is exact at every precision.
  convolution = store.dense(convolution_as_product(tensors, width), Precision::kExact);
  DenseSource output;
  output.append(tensors, "predictor.cif_output", 1, width);
  weigh = store.dense(output, Precision::kExact);

  for (const auto& [pair, attention] : source.layers) {
    const std::string name = layer_name(layers.size());
    const int taps = decoder_shape.taps;
    const Tensor& kernel = tensors.get(name + ".self_attn.fsmn_block.weight", {taps, width});
    layers.push_back({{pair.up.load(store), pair.down.load(store)},
                      store.norm(tensors, name + ".norm2", width),
                      {store.table(kernel.floats(), taps), (taps - 1) / 2},
                      {attention.query.load(store), attention.keys_and_values.load(store),
                       attention.out.load(store)}});
  }
  last = {source.last.up.load(store), source.last.down.load(store)};
  head = source.head.load(store);
}

}  // namespace harken
