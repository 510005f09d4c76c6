// The fused operations that every model is written against, and that every back end provides.
//
// Outputs come first. Pointers are to device memory, and spans to host memory. An operation fixes
// its result, not its launches; reference/ defines each result. Work runs in the order of the
// calls, but only download() waits for it. Calls never overlap, but may come from any thread.
//
// Matrices are f32, except those marked "operand", which have Traits::operand_type. A row's result
// never depends on the rest of its batch or on the number of threads.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/device_data.h"
#include "backends/views.h"
#include "weights/int8_matrix.h"

namespace harken {

enum class Precision {
  kFast,   // operands may be rounded to 16 bits; sums stay in f32
  kExact,  // f32 throughout
};

struct Traits {
  std::string name;  // for people: "CPU (AVX2, 4 threads)", "NVIDIA H200 (cuda:0)"
  Type operand_type = Type::kF32;
  double operations_per_second = 0;      // a rough rate of the linear layers, to size batches
  bool asynchronous = false;             // download() is a costly wait, and replay() records
  int lanes = 1;                         // for use_lane()
  size_t useful_batch_bytes = SIZE_MAX;  // of activations; a larger batch runs no faster
};

// Device memory, aligned to 256 bytes and not cleared. It must not outlive its Ops.
using Buffer = std::unique_ptr<void, std::function<void(void*)>>;

// y = W x + bias, in the back end's own layout. It must not outlive its Ops.
struct Linear {
  int outputs = 0;
  int inputs = 0;
  virtual ~Linear() = default;
};

// Layer normalisation with biased variance.
struct Norm {
  const float* gain = nullptr;
  const float* bias = nullptr;
  float epsilon = 1e-5F;
};

// GELU is the erf form. Where it is rounded to 16 bits, the tanh form may stand in for it.
enum class Activation { kNone, kRelu, kGelu };

struct Epilogue {
  Activation activation = Activation::kNone;
  bool accumulate = false;  // add to `out`, which is then f32; never with an activation
};

// An encoder layer's weights from its attention on, and the next layer's first, if there is one.
struct LayerEnd {
  const Linear& out;
  Norm norm;
  const Linear& up;
  const Linear& down;
  Norm next_norm;
  const Linear* next = nullptr;
  Activation activation = Activation::kRelu;  // or kGelu
};

// The depthwise convolution of an FSMN block.
struct Memory {
  Matrix taps;  // [width, channels], width at most 32
  int left = 0;
};

struct FilterBankSpec {
  static constexpr int kFrame = 400;
  static constexpr int kHop = 160;
  bool remove_mean = false;
  float preemphasis = 0;       // y[i] = x[i] - preemphasis * x[max(i - 1, 0)], after the mean
  std::vector<float> window;   // [kFrame]
  int dft_size = 0;            // 400 or 512; the frame is padded with zeros
  int mels = 0;                // at most 128
  std::vector<float> filters;  // [mels, dft_size / 2 + 1], each non-zero over one short run
  float floor = 0;
};

// A FilterBankSpec in the back end's own form. It must not outlive its Ops.
struct FilterBank {
  virtual ~FilterBank() = default;
};

// Row t joins the `width` frames from step * t - left on.
struct Stacking {
  int width = 1;
  int step = 1;
  int left = 0;
  bool repeat_edges = false;     // frames outside the sequence read as its edge, or else as zero
  const float* shift = nullptr;  // with `scale`, optional: (x + shift) * scale for each column
  const float* scale = nullptr;
};

// Names a run of operations whose arguments are the same whenever the key is.
struct ReplayKey {
  const void* owner = nullptr;
  std::array<int, 6> values = {};
  auto operator<=>(const ReplayKey&) const = default;
};

class DecoderOps;

class Ops {
 public:
  virtual ~Ops() = default;

  virtual const Traits& traits() const = 0;

  // ---- Memory and weights. None of these may be called inside replay(). ----

  // Bytes that allocate() could still give.
  virtual size_t free_memory() const = 0;
  virtual Buffer allocate(size_t bytes) = 0;
  // The source may be reused as soon as this returns.
  virtual void upload(void* to, std::span<const std::byte> from) = 0;
  virtual void download(std::span<std::byte> to, const void* from) = 0;

  // Multiplies in integers: each input row is rounded to [-127, 127] with a scale of its own. A
  // row that is not finite gives outputs that are not. `bias` may be empty.
  virtual std::unique_ptr<Linear> load_linear(const Int8Matrix& weights,
                                              std::span<const float> bias) = 0;
  // Multiplies in floating point, at any shape. `weights` is [outputs, inputs]. An Ops that was
  // opened with kExact always uses kExact; a kExact layer only meets f32 matrices.
  virtual std::unique_ptr<Linear> load_linear(std::span<const float> weights, int outputs,
                                              std::span<const float> bias, Precision precision) = 0;
  virtual std::unique_ptr<FilterBank> load_filter_bank(const FilterBankSpec& spec) = 0;

  // Runs `work`, or repeats what it did under the same key. Releasing any Buffer, Linear or
  // FilterBank forgets all keys, so no recording outlives the memory that it names.
  virtual void replay(const ReplayKey& /*key*/, const std::function<void()>& work) { work(); }

  // Later calls queue in this lane, one of `lanes` that are to run side by side. Work keeps its
  // order only within a lane, and download() waits only for its own. At first this is (0, 1).
  virtual void use_lane(int /*lane*/, int /*lanes*/) {}

  // ---- Front ends ----

  // out[t] = ln(max(filters · |DFT(window · frame t)|², floor)) for each sequence of `frames`.
  // Frame t starts kHop * t samples into the matching one of `clips`, which is zero past its end.
  virtual void log_mel(Matrix out, const Batch& frames, const float* samples, const Span* clips,
                       const FilterBank& bank) = 0;

  // x = max(x, peak - range) * scale + offset, where peak is the sequence's largest value.
  virtual void limit_range(Matrix x, const Batch& batch, float range, float scale,
                           float offset) = 0;

  // Sequence i of `rows` is made from frames[i] of `in`. out.columns = width * in.columns. Without
  // a scale, the two may both be operands, whose columns are then a multiple of 8.
  virtual void stack_frames(Matrix out, const Batch& rows, Matrix in, const Span* frames,
                            const Stacking& stacking) = 0;

  // out[r] (+)= table[indices[r]]. A negative index leaves its row alone. `table` may be an
  // operand.
  virtual void gather_rows(Matrix out, Matrix table, const int32_t* indices, bool accumulate) = 0;

  // out[r] = the weighted sum of the rows of mixes[r], which may be none. Columns are a multiple
  // of 8.
  virtual void mix_rows(Matrix out, Matrix in, const RowMix* mixes, const float* weights) = 0;

  // ---- Layers ----

  // `out` may be `in`.
  virtual void norm(Matrix out, Matrix in, const Norm& norm) = 0;

  // `out` and `in` are each f32 or operands.
  virtual void linear(Matrix out, Matrix in, const Linear& weights, Epilogue epilogue) = 0;

  // linear() of norm(in). `out` is f32 or an operand.
  virtual void norm_linear(Matrix out, Matrix in, const Norm& norm, const Linear& weights,
                           Epilogue epilogue) = 0;

  // x += down(activation(up(norm(x)))). `hidden` is an operand, and only scratch space.
  virtual void feed_forward(Matrix x, Matrix hidden, const Norm& norm, const Linear& up,
                            Activation activation, const Linear& down) {
    norm_linear(hidden, x, norm, up, {.activation = activation});
    linear(x, hidden, down, {.accumulate = true});
  }

  // All that lies between one layer's attention and the next's, in which rows never meet.
  // `projected` is an operand. It may overlay `hidden`, but not `context`.
  virtual void end_layer(Matrix x, Matrix projected, Matrix hidden, Matrix context,
                         const LayerEnd& layer) {
    linear(x, context, layer.out, {.accumulate = true});
    feed_forward(x, hidden, layer.norm, layer.up, layer.activation, layer.down);
    if (layer.next != nullptr) norm_linear(projected, x, layer.next_norm, *layer.next, {});
  }

  // softmax(q kᵀ / √head width) v within each sequence, unmasked. All four are operands. A head is
  // 64 or 128 consecutive columns. Values may lie far outside f16's range.
  void attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads, const Batch& batch) {
    cross_attention(out, q, k, v, heads, batch, batch.spans);
  }

  // attention() for heads of 64 columns, in which kFast may round to 8 bits. It is for models whose
  // real weights have kept their error rates with it.
  virtual void rough_attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads,
                               const Batch& batch) {
    attention(out, q, k, v, heads, batch);
  }

  // attention(), but sequence i of `queries` reads the rows keys[i] of k and v, which are not none
  // unless it is empty too.
  virtual void cross_attention(Matrix out, Matrix q, Matrix k, Matrix v, int heads,
                               const Batch& queries, const Span* keys) = 0;

  // out[t] (+)= v[t] + Σ_j taps[j] * v[t + j - left], with v zero outside its sequence.
  // `v` is f32 or an operand.
  virtual void fsmn(Matrix out, Matrix v, const Memory& memory, const Batch& batch,
                    bool accumulate) = 0;

  // The two branches of SAN-M, which read the same values and so can share a launch.
  virtual void attention_and_fsmn(Matrix context, Matrix x, Matrix q, Matrix k, Matrix v, int heads,
                                  const Memory& memory, const Batch& batch, bool accumulate) {
    attention(context, q, k, v, heads, batch);
    fsmn(x, v, memory, batch, accumulate);
  }

  // ---- Heads ----

  // out[r, c] = softmax(logits[r])[first + c]
  virtual void softmax(Matrix out, Matrix logits, int first) = 0;

  // The best `count` (1 to TopTokens::kCapacity) logits of head(in[r]), which need never all reach
  // memory. `allowed` is null, or has a byte for each id: zero leaves that id out.
  virtual void top_tokens(TopTokens* out, Matrix in, const Linear& head, const uint8_t* allowed,
                          int count) = 0;

  // ---- Decoding ----

  virtual DecoderOps& decoder() = 0;
};

}  // namespace harken
