#include "models/sanm_encoder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace harken {
namespace {

// The pipeline's pieces need 504; the rest lets a longer clip be checked in one pass.
constexpr int kMostRows = 2048;
constexpr const char* kFirstLayer = "encoder.encoders0.0";

// The encoder scales its input by √width; the constants that make the input carry that.
void scale_as_input(std::vector<float>& values, const SanmShape& shape) {
  for (float& value : values) value *= std::sqrt(static_cast<float>(shape.width));
}

std::vector<float> normalised(std::span<const float> features, const Cmvn& cmvn) {
  std::vector<float> rows(features.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i] = (features[i] + cmvn.shift[i % kFeatureWidth]) * cmvn.scale[i % kFeatureWidth];
  }
  return rows;
}

}  // namespace

int64_t sound_length(const Task& task) {
  const int64_t size = std::ssize(task.samples);
  return task.request.from_features ? size / kFeatureWidth * kRowSamples : size;
}

SanmShape read_sanm_shape(const Gguf& file, const std::string& keys, int width,
                          const std::string& layer) {
  const Shape& up = file.tensors().get(layer + ".feed_forward.w_1.weight").shape;
  const SanmShape shape = {
      .width = width,
      .hidden = up.empty() ? 0 : static_cast<int>(std::min<int64_t>(up[0], 16384)),
      .heads = file.integer(keys + "attention_heads", 1, 64),
      .taps = file.integer(keys + "kernel_size", 1, 32)};
  if (shape.width % 128 != 0 || shape.hidden % 128 != 0 || shape.hidden == 0 ||
      (shape.width != 64 * shape.heads && shape.width != 128 * shape.heads)) {
    refuse_model(file.path(),
                 "its widths are not multiples of 128, or its heads are not 64 or 128 wide. Use "
                 "SenseVoiceSmall, Paraformer-large or a fine-tune of either.");
  }
  return shape;
}

SanmEncoderSource::SanmEncoderSource(const Gguf& file, const std::string& keys, Precision precision,
                                     Arena& arena)
    : tensors(file.tensors()),
      shape(
          read_sanm_shape(file, keys, file.integer(keys + "output_size", 128, 4096), kFirstLayer)),
      positions(sanm_positions(kMostRows, kFeatureWidth)),
      first_stack(file.integer(keys + "num_blocks", 1, 1024)) {
  layers.emplace_back(tensors, kFirstLayer, kFeatureWidth, shape, precision, arena);
  add_layers("encoder.encoders.", static_cast<int>(first_stack) - 1, precision, arena);
}

void SanmEncoderSource::add_layers(const std::string& stack, int count, Precision precision,
                                   Arena& arena) {
  for (int i = 0; i < count; ++i) {
    layers.emplace_back(tensors, concat(stack, i), shape.width, shape, precision, arena);
  }
}

SanmEncoder::SanmEncoder(Ops& ops, WeightStore& store, const SanmEncoderSource& source)
    : shape(source.shape),
      cmvn(read_cmvn(source.tensors, kStackedFrames)),
      filter_bank(ops.load_filter_bank(funasr_filter_bank())),
      positions(store.table(source.positions, kMostRows)),
      first_stack(source.first_stack) {
  scale_as_input(cmvn.scale, shape);
  stacking = {.width = kStackedFrames,
              .step = kFramesPerRow,
              .left = kStackedFrames / 2,
              .repeat_edges = true,
              .shift = store.array<float>(cmvn.shift),
              .scale = store.array<float>(cmvn.scale)};
  for (const SanmSource& layer : source.layers) layers.push_back(layer.load(store));
}

void SanmEncoder::set_queries(WeightStore& store, std::vector<float> table, int rows) {
  scale_as_input(table, shape);
  query_table = store.table(table, static_cast<int>(table.size() / kFeatureWidth));
  query_rows = rows;
}

double SanmEncoder::weight_count() const {
  return 1.0 * shape.width * (4 * shape.width + 2 * shape.hidden) *
         static_cast<double>(layers.size());
}

double SanmEncoder::scratch_floats() const {
  return kRowSamples + kFramesPerRow * kFunAsrMels + kFeatureWidth + shape.width + shape.hidden;
}

// A task that brings its features has no samples or frames, so the front end passes it by.
void EncoderBatch::pack(std::span<Task* const> tasks) {
  samples_ = frames_ = features_ = rows_ = {};
  for (const Task* task : tasks) {
    const auto size = static_cast<int>(task->samples.size());
    const bool is_ready = task->request.from_features;
    const Span sound = samples_.add(is_ready ? 0 : size);
    const int computed =
        ceil_div(frames_.add(static_cast<int>(frame_count(sound.length))).length, kFramesPerRow);
    const Span rows = rows_.add(encoder_.query_rows + (is_ready ? size / kFeatureWidth : computed));
    features_.spans.push_back({rows.start + encoder_.query_rows, computed});
  }
  features_.total = rows_.total;
  if (rows_.longest > kMostRows) fail(ErrorCode::kInvalidArgument, "the piece is too long");

  clips_ = workspace_.bucket(static_cast<int>(tasks.size()), 1);
  row_total_ = workspace_.bucket(rows_.total, 16);
  longest_ = std::min(workspace_.bucket(rows_.longest, clips_ == 1 ? 16 : 64), row_total_);
  const BatchSizes sizes = workspace_.familiar({clips_, row_total_, longest_});
  clips_ = sizes.clips;
  row_total_ = sizes.rows;
  longest_ = sizes.longest;
}

void EncoderBatch::lay_out() {
  indices_ = workspace_.array<int32_t>(2 * row_total_ + 8 * clips_);
  sound_ = workspace_.array<float>(static_cast<size_t>(row_total_) * kRowSamples +
                                   static_cast<size_t>(clips_) * FilterBankSpec::kFrame);
  mels_ = workspace_.matrix(row_total_ * kFramesPerRow, kFunAsrMels);
  input_ = workspace_.matrix(row_total_, kFeatureWidth);
  x_ = workspace_.matrix(row_total_, encoder_.shape.width);
  scratch_ = plan_sanm(workspace_, row_total_, encoder_.shape);
}

void EncoderBatch::upload(std::span<Task* const> tasks, std::span<const int> queries) {
  std::vector<int32_t> indices(2 * row_total_, -1);
  for (size_t i = 0; i < tasks.size(); ++i) {
    const Span span = rows_.spans[i];
    std::ranges::copy(queries.subspan(i * encoder_.query_rows, encoder_.query_rows),
                      &indices[span.start]);
    int32_t* positions = &indices[row_total_ + span.start];
    std::iota(positions, positions + span.length, 0);
  }
  std::vector<Span> all_spans;
  for (const Packing* packing : {&samples_, &frames_, &features_, &rows_}) {
    packing->append_to(all_spans, clips_);
  }
  workspace_.upload_joined(indices_, indices, all_spans);
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (tasks[i]->request.from_features) {
      workspace_.upload(input_.row<float>(features_.spans[i].start),
                        normalised(tasks[i]->samples, encoder_.cmvn));
    } else {
      workspace_.upload(sound_ + samples_.spans[i].start, tasks[i]->samples);
    }
  }
}

void EncoderBatch::run_first_stack() const {
  const Batch frames = {spans(1), clips_, longest_ * kFramesPerRow};
  ops_.log_mel(mels_, frames, sound_, spans(0), *encoder_.filter_bank);
  ops_.stack_frames(input_, {spans(2), clips_, longest_}, mels_, frames.spans, encoder_.stacking);
  if (encoder_.query_rows > 0) ops_.gather_rows(input_, encoder_.query_table, indices_, false);
  workspace_.tap("input", input_);
  ops_.gather_rows(input_, encoder_.positions, indices_ + row_total_, true);

  const size_t tapped_layers = workspace_.tapped() ? 1 : 0;
  run_layers(0, tapped_layers);
  workspace_.tap("layer0", x_);
  run_layers(tapped_layers, encoder_.first_stack);
}

void EncoderBatch::run_layers(size_t first, size_t end) const {
  run_sanm_layers(ops_, x_, first == 0 ? input_ : x_,
                  std::span(encoder_.layers).subspan(first, end - first), encoder_.shape.heads,
                  batch(), scratch_);
}

}  // namespace harken
