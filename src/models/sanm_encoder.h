// What SenseVoice and Paraformer share: FunASR's front end, and a stack of SAN-M layers.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "audio/audio_source.h"
#include "models/front_end.h"
#include "models/sanm.h"
#include "weights/gguf.h"

namespace harken {

// A row of features joins seven frames, and the next starts six later.
inline constexpr int kStackedFrames = 7;
inline constexpr int kFramesPerRow = 6;
inline constexpr int kFeatureWidth = kStackedFrames * kFunAsrMels;
inline constexpr int kRowSamples = kFramesPerRow * FilterBankSpec::kHop;
inline constexpr int64_t kLongestSanmPiece = 30 * kSampleRate;

// The length of the sound that a task holds, or that its features stand for.
int64_t sound_length(const Task& task);

// From the file's settings that begin with `keys`, and the tensors of `layer`. Throws kBadModel.
SanmShape read_sanm_shape(const Gguf& file, const std::string& keys, int width,
                          const std::string& layer);

// All that can be made of the file without a device. Its layers have yet to be rounded.
struct SanmEncoderSource {
  // The file's settings begin with `keys`. Throws kBadModel.
  SanmEncoderSource(const Gguf& file, const std::string& keys, Precision precision, Arena& arena);

  void add_layers(const std::string& stack, int count, Precision precision, Arena& arena);

  TensorSet tensors;
  SanmShape shape;
  std::vector<float> positions;
  std::vector<SanmSource> layers;
  size_t first_stack;  // how many the constructor found
};

struct SanmEncoder {
  SanmEncoder(Ops& ops, WeightStore& store, const SanmEncoderSource& source);

  // Puts `rows` rows of the table before each clip's features.
  void set_queries(WeightStore& store, std::vector<float> table, int rows);

  // Of a row.
  double weight_count() const;
  double scratch_floats() const;

  SanmShape shape;
  Cmvn cmvn;
  std::unique_ptr<FilterBank> filter_bank;
  Stacking stacking;
  Matrix positions;
  std::vector<SanmLayer> layers;
  size_t first_stack;
  Matrix query_table;
  int query_rows = 0;
};

// One batch on its way through an encoder, in the order of these functions.
class EncoderBatch {
 public:
  EncoderBatch(Ops& ops, Workspace& workspace, const SanmEncoder& encoder)
      : ops_(ops), workspace_(workspace), encoder_(encoder) {}

  void pack(std::span<Task* const> tasks);
  // Within Workspace::plan().
  void lay_out();
  // `queries` has SanmEncoder::query_rows rows of the table for each task.
  void upload(std::span<Task* const> tasks, std::span<const int> queries = {});
  // These two may be replayed. The first goes from the samples to the end of the first stack.
  void run_first_stack() const;
  void run_layers(size_t first, size_t end) const;

  // On the host, and on the device with the sizes rounded up that a replay's key needs.
  const Packing& packing() const { return rows_; }
  Batch batch() const { return {spans(3), clips_, longest_}; }
  Matrix x() const { return x_; }

 private:
  const Span* spans(int kind) const {
    return reinterpret_cast<const Span*>(indices_ + 2 * row_total_) + kind * clips_;
  }

  Ops& ops_;
  Workspace& workspace_;
  const SanmEncoder& encoder_;
  Packing samples_, frames_, features_, rows_;
  int clips_ = 0;
  int row_total_ = 0;
  int longest_ = 0;
  // One upload: for each row its query, and for each its position; then the four packings' spans.
  int32_t* indices_ = nullptr;
  float* sound_ = nullptr;
  Matrix mels_, input_, x_;
  SanmScratch scratch_;
};

}  // namespace harken
