// Which kernel runs a product or an attention, and in what shape. Plans depend only on the card
// and on sizes, and every plan for an operation gives the same result, bit for bit.
#pragma once

#include <optional>

#include "backends/cuda/card.h"
#include "backends/views.h"

namespace harken::cuda {

struct ProductShape {
  int rows = 0;
  int outputs = 0;
  int inputs = 0;
  bool has_norm = false;
};

struct ResidentTile {
  Kernel<ResidentArguments> kernel;
  int rows;
  int columns;  // of a warp
};

struct ResidentPlan {
  ResidentTile tile;
  Launch launch;
  int groups;
  int slices;

  bool finds_peaks() const { return tile.rows >= kTallTile; }
};

// Nothing if a tiled product is faster, or the rows do not fit in shared memory.
std::optional<ResidentPlan> plan_resident(const Card& card, const ProductShape& shape);

// Whether there is a plan depends on the width alone.
std::optional<ResidentPlan> plan_head(const Card& card, const ProductShape& shape);

struct RowPlan {
  Kernel<ResidentArguments> kernel;
  Launch launch;
  int slices;
};

// Nothing unless there is just a row or two, of a layer's length.
std::optional<RowPlan> plan_row(const Card& card, const ProductShape& shape);

struct LeanPlan {
  Kernel<ResidentArguments> kernel;
  Launch launch;
};

// Nothing unless one of these kernels can take all the rows in one wave of blocks.
std::optional<LeanPlan> plan_lean(const Card& card, const ProductShape& shape, LeanForm form);

struct LayerEndPlan {
  Kernel<LayerEndArguments> kernel;
  Launch launch;
  int height = 0;
};

// Nothing if the card lacks these kernels, or separate products are faster.
std::optional<LayerEndPlan> plan_layer_end(const Card& card, int rows, int next_outputs,
                                           Finish activation = Finish::kRelu);

enum class TiledInput { kInt8, kBF16, kBF16ToRound };

struct TiledPlan {
  Kernel<TiledArguments> kernel;
  Launch launch;
};

TiledPlan plan_tiled(const Card& card, const ProductShape& shape, TiledInput input);

// Nothing if the card lacks these kernels, or other products are faster.
std::optional<TiledPlan> plan_streamed(const Card& card, const ProductShape& shape);

struct AttentionPlan {
  Kernel<AttentionArguments> kernel;
  Launch launch;
  int height = 0;
};

AttentionPlan plan_attention(const Card& card, const Batch& batch, int heads, int head_width,
                             Type type, bool has_memory = false);

}  // namespace harken::cuda
