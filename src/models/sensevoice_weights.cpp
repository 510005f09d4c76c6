#include "models/sensevoice_weights.h"

#include <algorithm>

#include "models/token_head.h"

namespace harken {
namespace {

constexpr int kQueryKinds = 16;
constexpr const char* kHead = "ctc.ctc_lo";

SenseVoiceQueries read_queries(const Gguf& file) {
  constexpr const char* kKey = "sv.query_tokens";
  SenseVoiceQueries queries = {0, 1, 2, 14};
  if (!file.contains(kKey)) return queries;
  const std::vector<double>& given = file.numbers(kKey);
  if (given.size() != queries.size() ||
      !std::ranges::all_of(given, [](double row) { return row >= 0 && row < kQueryKinds; })) {
    refuse_model(file.path(), "its setting \"", kKey, "\" is not four numbers below ", kQueryKinds,
                 ". ", kDamagedRemedy);
  }
  std::ranges::transform(given, queries.begin(), [](double row) { return static_cast<int>(row); });
  return queries;
}

}  // namespace

// Every tensor is looked up first, so that a bad file's error does not depend on the threads.
SenseVoiceSource::SenseVoiceSource(const Gguf& file, Precision precision, ThreadPool& pool)
    : encoder(file, "sv.", precision, arena),
      vocabulary(read_pieces(file, "sv.", kHead)),
      queries(read_queries(file)) {
  file.integer("sv.input_size", kFeatureWidth, kFeatureWidth);
  file.integer("sv.blank_id", 0, 0);
  encoder.add_layers("encoder.tp_encoders.", file.integer("sv.tp_blocks", 0, 1024), precision,
                     arena);
  head = GgufDense(encoder.tensors, kHead, vocabulary.size(), encoder.shape.width,
                   "encoder.tp_norm", precision, arena);
  pool.run(1 + static_cast<int>(encoder.layers.size()), [&](int task, int /*thread*/) {
    task == 0 ? head.round() : encoder.layers[task - 1].round();
  });
}

SenseVoiceWeights::SenseVoiceWeights(Ops& ops, const SenseVoiceSource& source)
    : store(ops),
      encoder(ops, store, source.encoder),
      vocabulary(source.vocabulary),
      queries(source.queries) {
  const TensorSet& tensors = source.encoder.tensors;
  encoder.set_queries(store, tensors.get("embed.weight", {kQueryKinds, kFeatureWidth}).floats(),
                      kSenseVoiceQueryRows);
  middle_norm = store.norm(tensors, "encoder.after_norm", encoder.shape.width);
  final_norm = store.norm(tensors, "encoder.tp_norm", encoder.shape.width);
  head = source.head.load(store);
}

}  // namespace harken
