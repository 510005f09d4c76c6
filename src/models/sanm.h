// SAN-M, the encoder layer of FunASR's models: self-attention beside an FSMN memory.
#pragma once

#include <string>

#include "models/weight_store.h"
#include "models/workspace.h"
#include "weights/arena.h"

namespace harken {

struct SanmShape {
  int width = 0;
  int hidden = 0;
  int heads = 0;
  int taps = 0;
};

struct SanmLayer {
  Dense qkv;
  Memory memory;
  Dense out;
  Dense up;
  Dense down;
};

struct SanmScratch {
  Matrix qkv;
  Matrix context;
  Matrix hidden;
};

// A GGUF model's linear layer on the host. It runs in integers if the file has it so and the
// precision allows; round() must then come before load().
struct GgufDense {
  GgufDense() = default;
  // `norm` names the layer norm that feeds it, or is empty.
  GgufDense(const TensorSet& tensors, const std::string& name, int outputs, int inputs,
            const std::string& norm, Precision precision, Arena& arena, bool has_bias = true);

  void round();
  Dense load(WeightStore& store) const;

  Precision precision = Precision::kFast;
  bool in_integers = false;
  DenseSource source;
  std::shared_ptr<void> memory;  // set aside at once, so that layers lie in the order of their use
  Int8Dense rounded;
};

// A layer on the host, with the same steps. Different layers may be rounded at once.
class SanmSource {
 public:
  SanmSource(const TensorSet& tensors, const std::string& prefix, int inputs,
             const SanmShape& shape, Precision precision, Arena& arena);

  void round();
  SanmLayer load(WeightStore& store) const;

 private:
  GgufDense qkv_;
  int tap_count_;
  std::vector<float> taps_;
  GgufDense out_;
  GgufDense up_;
  GgufDense down_;
};

SanmScratch plan_sanm(Workspace& workspace, int rows, const SanmShape& shape);

// x: [rows, width], clips packed end to end. `in` is x itself, except for a model's first layer,
// whose input is wider and so has no residual.
void run_sanm_layers(Ops& ops, Matrix x, Matrix in, std::span<const SanmLayer> layers, int heads,
                     const Batch& batch, const SanmScratch& scratch);

// [rows, width]: row r is the sines, then the cosines, of position r + 1.
std::vector<float> sanm_positions(int rows, int width);

}  // namespace harken
