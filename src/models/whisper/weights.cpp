#include "models/whisper/weights.h"

#include <algorithm>
#include <cstring>

#include "weights/arena.h"
#include "weights/safetensors.h"

namespace harken {
namespace {

// Change this with the copy's layout or arithmetic, so that older copies are remade.
constexpr const char* kCopyFormat = "harken-whisper-int8 2";

constexpr const char* kEncoderPositions = "model.encoder.embed_positions.weight";
constexpr const char* kDecoderPositions = "model.decoder.embed_positions.weight";
constexpr const char* kEncoderNorm = "model.encoder.layer_norm";
constexpr const char* kDecoderNorm = "model.decoder.layer_norm";

// One of our linear layers in terms of the checkpoint's, whose outputs it lays side by side.
struct DenseSpec {
  std::vector<std::string> parts;
  int outputs_each;
  int inputs;
  std::string norm;
  int taps = 1;  // 3 for a convolution, whose inputs are then 3 frames

  const std::string& name() const { return parts[0]; }
  int outputs() const { return outputs_each * static_cast<int>(parts.size()); }
  // The first convolution's features are too few to fill a tile, and too uneven for one scale.
  bool in_integers() const { return !name().ends_with("conv1"); }
};

template <class Visit>
void for_each_dense(const WhisperConfig& config, WhisperWeights& weights, Visit visit) {
  const int width = config.width;
  const auto stack = [&](std::vector<WhisperLayer>& layers, const WhisperStack& shape,
                         bool is_decoder) {
    layers.resize(shape.layers);
    for (int i = 0; i < shape.layers; ++i) {
      const std::string p =
          concat("model.", is_decoder ? "decoder" : "encoder", ".layers.", i, ".");
      const std::string self = p + "self_attn";
      const std::string cross = p + "encoder_attn";
      WhisperLayer& layer = layers[i];
      visit(layer.qkv, DenseSpec{{self + ".q_proj", self + ".k_proj", self + ".v_proj"},
                                 width,
                                 width,
                                 self + "_layer_norm"});
      visit(layer.out, DenseSpec{{self + ".out_proj"}, width, width});
      if (is_decoder) {
        visit(layer.cross_query,
              DenseSpec{{cross + ".q_proj"}, width, width, cross + "_layer_norm"});
        visit(layer.cross_keys_values,
              DenseSpec{{cross + ".k_proj", cross + ".v_proj"}, width, width, kEncoderNorm});
        visit(layer.cross_out, DenseSpec{{cross + ".out_proj"}, width, width});
      }
      visit(layer.up, DenseSpec{{p + "fc1"}, shape.hidden, width, p + "final_layer_norm"});
      visit(layer.down, DenseSpec{{p + "fc2"}, width, shape.hidden});
    }
  };
  visit(weights.conv1, DenseSpec{{"model.encoder.conv1"}, width, 3 * config.mels, "", 3});
  visit(weights.conv2, DenseSpec{{"model.encoder.conv2"}, width, 3 * width, "", 3});
  stack(weights.encoder, config.encoder, false);
  stack(weights.decoder, config.decoder, true);
  visit(weights.tokens, DenseSpec{{"model.decoder.embed_tokens"}, config.vocabulary, width});
  weights.head = weights.tokens;
  if (!config.tied_head) visit(weights.head, DenseSpec{{"proj_out"}, config.vocabulary, width});
}

// The tensors that a copy holds unchanged, as F32.
std::vector<std::pair<std::string, Shape>> plain_tensors(const WhisperConfig& config) {
  std::vector<std::pair<std::string, Shape>> tensors = {
      {kEncoderPositions, {config.encoder.positions, config.width}},
      {kDecoderPositions, {config.decoder.positions, config.width}},
      {"model.encoder.conv1.weight", {config.width, config.mels, 3}},
      {"model.encoder.conv1.bias", {config.width}}};
  for (const std::string norm : {kEncoderNorm, kDecoderNorm}) {
    for (const char* part : {".weight", ".bias"}) tensors.push_back({norm + part, {config.width}});
  }
  return tensors;
}

DenseSource read_convolution(const TensorSet& tensors, const DenseSpec& spec) {
  const int channels = spec.inputs / spec.taps;
  const Tensor kernel = tensors.get(spec.name() + ".weight", {spec.outputs(), channels, spec.taps});
  const auto read = [kernel, channels, taps = spec.taps](int output, std::span<float> row) {
    std::vector<float> by_channel(row.size());
    kernel.read(static_cast<int64_t>(output) * row.size(), by_channel);
    for (int i = 0; i < row.size(); ++i) row[i] = by_channel[i % channels * taps + i / channels];
  };
  return {{spec.outputs(), spec.inputs, read},
          {.bias = tensors.get(spec.name() + ".bias", {spec.outputs()}).floats()}};
}

DenseSource read_dense(const TensorSet& tensors, const DenseSpec& spec) {
  if (spec.taps > 1) return read_convolution(tensors, spec);
  DenseSource source;
  for (const std::string& part : spec.parts) {
    const bool has_bias =
        !part.ends_with("k_proj") && !part.ends_with("embed_tokens") && part != "proj_out";
    source.append(tensors, part, spec.outputs_each, spec.inputs, has_bias);
  }
  if (!spec.norm.empty()) source.set_norm(tensors, spec.norm);
  return source;
}

// In a copy, a layer is two tensors. NAME.int8 is its Int8Matrix's values, scales and sums, and
// NAME.vectors its bias, padded like them, then its norm's gain and bias.
struct CopiedLayout {
  explicit CopiedLayout(const DenseSpec& spec)
      : rows(Int8Matrix{.outputs = spec.outputs()}.padded_outputs()),
        values(rows * spec.inputs),
        norm(spec.norm.empty() ? 0 : spec.inputs) {}

  Shape int8_shape() const { return {values + rows * 8}; }
  Shape vectors_shape() const { return {rows + 2 * norm}; }

  int64_t rows;
  int64_t values;
  int64_t norm;
};

// NAME.int8 and NAME.vectors.
std::pair<const Tensor&, const Tensor&> find_copied_dense(const TensorSet& tensors,
                                                          const DenseSpec& spec) {
  const CopiedLayout layout(spec);
  const Tensor& int8 = tensors.get(spec.name() + ".int8", layout.int8_shape(), TensorType::kI8);
  if (reinterpret_cast<uintptr_t>(int8.bytes.data()) % 64 != 0) {
    refuse_model(tensors.source(), "its tensors are misaligned. ", kDamagedRemedy);
  }
  return {int8, tensors.get(spec.name() + ".vectors", layout.vectors_shape())};
}

Int8Dense read_copied_dense(const TensorSet& tensors, const DenseSpec& spec) {
  const CopiedLayout layout(spec);
  const auto [int8, vectors] = find_copied_dense(tensors, spec);
  const auto* values = reinterpret_cast<const int8_t*>(int8.bytes.data());
  const auto* scales = reinterpret_cast<const float*>(values + layout.values);
  const auto* sums = reinterpret_cast<const int32_t*>(scales + layout.rows);
  const std::vector<float> all = vectors.floats();
  const auto gain = all.begin() + layout.rows;
  return {{spec.outputs(), spec.inputs, values, scales, sums, int8.file},
          {{all.begin(), all.begin() + spec.outputs()},
           {gain, gain + layout.norm},
           {gain + layout.norm, all.end()}}};
}

template <class T>
void write_array(AtomicFile& file, const T* values, size_t count) {
  file.write(std::as_bytes(std::span(values, count)));
}

void plan_copied_dense(std::vector<PendingTensor>& plan, const TensorSet& tensors,
                       const DenseSpec& spec) {
  const CopiedLayout layout(spec);
  const auto vectors = std::make_shared<DenseVectors>();  // the first write fills them in
  const auto write_int8 = [source = read_dense(tensors, spec), layout, vectors](AtomicFile& file) {
    const Int8Dense dense = round_to_int8(source);
    write_array(file, dense.weights.values, layout.values);
    write_array(file, dense.weights.scales, layout.rows);
    write_array(file, dense.weights.sums, layout.rows);
    *vectors = dense.vectors;
  };
  const auto write_vectors = [layout, vectors](AtomicFile& file) {
    vectors->bias.resize(layout.rows);
    for (const auto* part : {&vectors->bias, &vectors->norm_gain, &vectors->norm_bias}) {
      write_array(file, part->data(), part->size());
    }
  };
  plan.push_back({spec.name() + ".int8", TensorType::kI8, layout.int8_shape(), write_int8});
  plan.push_back(
      {spec.name() + ".vectors", TensorType::kF32, layout.vectors_shape(), write_vectors});
}

void write_copy(const WhisperSource& source, const std::string& origin, const Path& copy) {
  const auto& [config, vocabulary] = source.description;
  std::vector<PendingTensor> plan;
  WhisperWeights unused;
  for_each_dense(config, unused, [&](Dense& /*slot*/, const DenseSpec& spec) {
    if (spec.in_integers()) plan_copied_dense(plan, source.tensors, spec);
  });
  for (const auto& [name, shape] : plain_tensors(config)) {
    plan.push_back({name, TensorType::kF32, shape,
                    [tensor = source.tensors.get(name, shape)](AtomicFile& file) {
                      const std::vector<float> values = tensor.floats();
                      write_array(file, values.data(), values.size());
                    }});
  }
  const auto add_array = [&](const char* name, TensorType type, const auto& array) {
    plan.push_back({name, type, {std::ssize(array)}, [&array](AtomicFile& file) {
                      write_array(file, array.data(), array.size());
                    }});
  };
  add_array("vocabulary.offsets", TensorType::kI32, vocabulary.offsets);
  add_array("vocabulary.bytes", TensorType::kI8, vocabulary.bytes);

  if (copy.has_parent_path()) make_folders(copy.parent_path());
  write_safetensors(
      copy, {{"format", kCopyFormat}, {"origin", origin}, {"config", serialize(config)}}, plan);
}

WhisperVocabulary read_copied_vocabulary(const TensorSet& tensors, int size) {
  const auto offsets = tensors.get("vocabulary.offsets", {size + 1}, TensorType::kI32).bytes;
  WhisperVocabulary vocabulary;
  vocabulary.offsets.resize(size + 1);
  std::memcpy(vocabulary.offsets.data(), offsets.data(), offsets.size());
  if (vocabulary.offsets[0] != 0 || !std::ranges::is_sorted(vocabulary.offsets)) {
    refuse_model(tensors.source(), "its vocabulary is out of order. ", kDamagedRemedy);
  }
  const auto bytes =
      tensors.get("vocabulary.bytes", {vocabulary.offsets.back()}, TensorType::kI8).bytes;
  vocabulary.bytes.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return vocabulary;
}

// Any origin will do if `origin` is empty.
WhisperSource open_copy(const Path& copy, const std::string& origin) {
  TensorSet tensors(copy);
  Metadata metadata = read_safetensors(copy, tensors);
  if (metadata["format"] != kCopyFormat || (!origin.empty() && metadata["origin"] != origin)) {
    refuse_model(copy, "it is not a whole model by itself. Name the model's folder instead.");
  }
  const WhisperConfig config = deserialize_whisper_config(metadata["config"], copy);
  // A fault must show now, while the copy can still be remade.
  WhisperWeights unused;
  for_each_dense(config, unused, [&](Dense& /*slot*/, const DenseSpec& spec) {
    if (spec.in_integers()) find_copied_dense(tensors, spec);
  });
  for (const auto& [name, shape] : plain_tensors(config)) tensors.get(name, shape);
  return {{config, read_copied_vocabulary(tensors, config.end_token)}, std::move(tensors), true};
}

// Changes whenever a file that the model is read from does.
std::string fingerprint(const Path& folder) {
  std::string text = "files:";
  for (const Path& file : folder_entries(folder)) {
    if (file.extension() != ".json" && file.extension() != ".safetensors") continue;
    const FileStatus status = file_status(file);
    if (status.kind != FileKind::kFile) continue;
    text += concat(std::hash<Path::string_type>()(file.filename().native()), " ", status.bytes, " ",
                   status.modified.time_since_epoch().count(), ";");
  }
  return text;
}

}  // namespace

WhisperSource open_whisper_folder(const Path& folder) {
  WhisperSource source = {read_whisper_description(folder), TensorSet(folder)};
  for (const Path& file : safetensors_files(folder)) read_safetensors(file, source.tensors);
  return source;
}

WhisperSource open_whisper_copy(const Path& copy) { return open_copy(copy, ""); }

WhisperSource open_whisper_through_copy(const Path& folder, const Path& copy,
                                        const Observer& observer) {
  const std::string origin = fingerprint(folder);
  try {
    return open_copy(copy, origin);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): whatever is wrong, it is remade below
  }
  WhisperSource source = open_whisper_folder(folder);
  try {
    write_copy(source, origin, copy);
    return open_copy(copy, origin);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kFile) throw;
    observer.log(LogLevel::kWarning,
                 "the model's 8-bit copy was not saved, so it starts slowly: ", error.what());
    return source;
  }
}

void round_whisper(WhisperSource& source, ThreadPool& pool) {
  struct Job {
    Int8Dense* result;
    DenseSource source;
    std::shared_ptr<void> memory;
  };
  std::vector<Job> jobs;
  Arena arena;
  WhisperWeights unused;
  for_each_dense(source.description.config, unused, [&](Dense& /*slot*/, const DenseSpec& spec) {
    if (!spec.in_integers()) return;
    const DenseSource dense = read_dense(source.tensors, spec);
    jobs.push_back(
        {&source.rounded[spec.name()], dense, arena.take(quantized_bytes(dense.weights))});
  });
  pool.run(static_cast<int>(jobs.size()), [&](int index, int /*thread*/) {
    const Job& job = jobs[index];
    *job.result = round_to_int8(job.source, job.memory);
  });
}

WhisperWeights load_whisper_weights(WeightStore& store, const WhisperSource& source,
                                    Precision precision) {
  const WhisperConfig& config = source.description.config;
  const TensorSet& tensors = source.tensors;
  WhisperWeights weights;
  for_each_dense(config, weights, [&](Dense& slot, const DenseSpec& spec) {
    if (precision == Precision::kExact || !spec.in_integers()) {
      slot = store.dense(read_dense(tensors, spec), precision);
    } else if (source.is_copy) {
      slot = store.dense(read_copied_dense(tensors, spec));
    } else {
      slot = store.dense(source.rounded.at(spec.name()));
    }
  });
  const auto table = [&](const char* name, int rows) {
    return store.table(tensors.get(name, {rows, config.width}).floats(), rows);
  };
  weights.encoder_positions = table(kEncoderPositions, config.encoder.positions);
  weights.decoder_positions = table(kDecoderPositions, config.decoder.positions);
  weights.encoder_norm = store.norm(tensors, kEncoderNorm, config.width);
  weights.decoder_norm = store.norm(tensors, kDecoderNorm, config.width);
  return weights;
}

}  // namespace harken
