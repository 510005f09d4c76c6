// What the host and the kernels must agree on: one plain argument struct for each kernel, and the
// tile sizes that decide grids and shared memory. Different compilers build the two sides, so
// fields have fixed widths, there is no hidden padding, and every size is asserted.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/views.h"

namespace harken::cuda {

constexpr int kWarp = 32;
constexpr int kBlock = 256;  // threads, unless a kernel's constants below say otherwise
constexpr int kBlockWarps = kBlock / kWarp;

// ---- Products ----

// Tensor-core products advance along a row in steps of this many bytes, two steps at a time.
constexpr int kStepBytes = 64;
constexpr int kStageBytes = 2 * kStepBytes;
constexpr int kPaddedOutputs = 128;

// Resident tiles of this many rows or more are built for throughput, and can note their rows'
// peaks.
constexpr int kTallTile = 64;

constexpr int kQueuedSteps = 3;
constexpr int kTiledStages = 3;

constexpr int kTallestSliced = 16;

// What a lean product reads and does. Short rows are kLeanWidth long, and long ones four times
// that.
constexpr int kLeanWidth = 512;
enum class LeanForm {
  kNormed,  // short f32 rows with a norm, to bf16 with or without an activation
  kShort,   // short bf16 rows, added to f32
  kLong,    // long ones
};
HARKEN_PORTABLE constexpr int inputs_of(LeanForm form) {
  return form == LeanForm::kLong ? 4 * kLeanWidth : kLeanWidth;
}

// How many of a resident tile's rows a warp stages together.
HARKEN_PORTABLE constexpr int rows_at_once(int height) {
  return height >= kTallTile ? 4 : height > 8 ? 2 : 1;
}

enum class Format : int32_t { kPackedInt8, kPackedBF16, kRowsF32 };

struct Weights {
  void* values;
  float* scales;  // [padded outputs], for int8
  float* bias;    // [padded outputs]
  int32_t outputs;
  int32_t inputs;
  int32_t steps;  // of a packed row; even
  Format format;
};

struct RowNorm {
  const float* gain;  // null for no norm
  const float* bias;
  float epsilon;
  int32_t unused;
};

enum class Finish : int32_t { kStore, kRelu, kGelu, kAdd };

struct Output {
  Matrix matrix;
  Finish finish;
  int32_t aligned;  // every row starts on 16 bytes
};

// Rows as a tiled product reads them.
struct PreparedRows {
  void* data;
  float* scales;   // [rows], for int8
  int32_t stride;  // bytes
  int32_t bytes;   // of a row, with its zero padding
};

// The largest magnitude in each of `parts` ranges of a row's columns.
struct RowPeaks {
  float* values;  // [rows, parts], or null
  int32_t parts;
  int32_t unused;
};

struct PackArguments {
  Weights weights;
  const void* source;  // Int8Matrix::values, or f32 rows
};

struct PrepareArguments {
  PreparedRows out;
  Matrix in;
  RowNorm norm;
  int32_t packs;  // 8-bit rows are to lie in tiles of kStreamedRows, as weights do
  int32_t unused;
};

// A group of logits: the highest, and the sum of exp(logit - highest).
struct alignas(8) LogitGroup {
  static constexpr int kSize = 32;
  float peak;
  float mass;
};

// A thread of a row product holds this many steps of weights, and this many quads of the row.
constexpr int kRowSteps = 10;
HARKEN_PORTABLE constexpr int row_quads(bool has_norm) { return has_norm ? 2 : 5; }

struct ResidentArguments {
  Output out;  // a head's is [rows, groups] of LogitGroup
  Matrix in;
  RowNorm norm;
  Weights weights;
  RowPeaks peaks;          // of `out`, a part for each column of blocks
  const uint8_t* allowed;  // for a head
  int32_t groups;          // of one warp's columns, in a block
  int32_t slices;          // warps that share a group, each taking some of the steps
  int32_t warps;
  int32_t unused;
};

struct TiledArguments {
  Output out;
  PreparedRows in;
  Weights weights;
  RowPeaks peaks;  // of `in`, when it is bf16 that has yet to be rounded to 8 bits
};

constexpr int kStreamedRows = 128;

// The one shape of layer that layer_end has room for.
constexpr int kEndWidth = 512;
constexpr int kEndHidden = 2048;
constexpr int kEndRows = 64;
constexpr int kEndStages = 6;
constexpr int kEndBlock = 384;
constexpr int kEndSharedBytes = 227 * 1024;

constexpr int kSplitEndBlocks = 8;  // of a cluster
constexpr int kSplitEndRows = 40;   // the most that it takes
constexpr int kSplitEndBlock = 512;

struct LayerEndArguments {
  Matrix x;
  Matrix context;
  Matrix projected;
  Weights weights[4];  // out, up, down and next, which may have no outputs
  RowNorm norms[2];    // of up and next
  int32_t height;      // of a cluster's rows, in split_layer_end
  int32_t unused;
};

constexpr int kExactTile = 64;

struct ExactArguments {
  Output out;
  Matrix in;
  Weights weights;
};

// ---- Sequences ----

constexpr int kAttentionBlock = 128;
constexpr int kAttentionKeys = 64;
constexpr int kTeamedRows = 256;  // at most, in four teams
constexpr int kTeamedBlock = 640;
constexpr int kTeamedStages = 4;
// Rows of 128 bytes, and two barriers for each stage.
constexpr int kTeamedSharedBytes =
    128 * kTeamedRows + kTeamedStages * (2 * 128 * kAttentionKeys + 16);
constexpr int kSplitQueries = 16;
constexpr int kSplitSharedBytes = 99 * 1024;
constexpr int kSplitBlock = kBlock + kAttentionBlock;
constexpr int kExactAttentionTile = 32;  // queries, and keys
constexpr int kMemoryRun = 8;            // rows that a thread convolves at once

struct MemoryArguments {
  Matrix out;  // no data for attention alone
  Matrix v;
  Matrix taps;
  const Span* spans;
  int32_t left;
  int32_t accumulate;
};

struct AttentionArguments {
  Matrix out;
  Matrix q;
  Matrix k;
  MemoryArguments memory;  // holds the values, and the spans of the queries
  const Span* key_spans;   // the same spans if there is a memory block
  int32_t height;          // of a bf16 block's queries; a multiple of 16
  int32_t unused;
};

// ---- Front ends ----

constexpr int kFrameSamples = 400;
constexpr int kHopSamples = 160;
constexpr int kLongestDft = 512;
constexpr int kRangeParts = 32;

constexpr int kMostMels = 128;

// A FilterBankSpec. The non-zero runs of its filters follow it in memory, side by side.
struct MelTables {
  float roots[kLongestDft][2];  // exp(-2 pi i k / dft_size)
  float window[kFrameSamples];
  struct Run {
    int16_t first_bin;
    int16_t bins;
  } runs[kMostMels];
};

struct LogMelArguments {
  Matrix out;
  const Span* frames;
  const float* samples;
  const Span* clips;
  const MelTables* tables;
  int32_t dft_size;
  int32_t remove_mean;
  float preemphasis;
  float floor;
};

struct RangeArguments {
  Matrix x;
  const Span* spans;
  float* peaks;  // [sequences, kRangeParts]
  float range;
  float scale;
  float offset;
  int32_t unused;
};

struct StackArguments {
  Matrix out;
  Matrix in;
  const Span* rows;
  const Span* frames;
  const float* shift;
  const float* scale;
  int32_t width;
  int32_t step;
  int32_t left;
  int32_t repeat_edges;
};

struct GatherArguments {
  Matrix out;
  Matrix table;
  const int32_t* indices;
  int32_t accumulate;
  int32_t unused;
};

struct MixArguments {
  Matrix out;
  Matrix in;
  const RowMix* mixes;
  const float* weights;
};

// ---- Heads ----

struct SoftmaxArguments {
  Matrix out;
  Matrix logits;
  int32_t first;
  int32_t unused;
};

struct TopArguments {
  TopTokens* out;
  Matrix scores;  // f32 logits, or LogitGroups
  Matrix in;
  Weights weights;
  const uint8_t* allowed;
  int32_t count;
  int32_t unused;
};

static_assert(sizeof(Matrix) == 24 && sizeof(Weights) == 40 && sizeof(RowNorm) == 24 &&
              sizeof(Output) == 32 && sizeof(PreparedRows) == 24 && sizeof(RowPeaks) == 16 &&
              sizeof(LogitGroup) == 8 && sizeof(MelTables) == 6208);
static_assert(sizeof(PackArguments) == 48 && sizeof(PrepareArguments) == 80 &&
              sizeof(ResidentArguments) == 160 && sizeof(TiledArguments) == 112 &&
              sizeof(ExactArguments) == 96 && sizeof(MemoryArguments) == 88 &&
              sizeof(AttentionArguments) == 176 && sizeof(MixArguments) == 64 &&
              sizeof(LogMelArguments) == 72 && sizeof(RangeArguments) == 56 &&
              sizeof(StackArguments) == 96 && sizeof(GatherArguments) == 64 &&
              sizeof(SoftmaxArguments) == 56 && sizeof(TopArguments) == 112 &&
              sizeof(LayerEndArguments) == 288);

}  // namespace harken::cuda
