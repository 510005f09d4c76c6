#include "backends/cuda/plans.h"

#include <algorithm>

#include "base/numeric.h"

namespace harken::cuda {

ResidentPlan resident_plan(const ProductShape& shape, const ResidentTile& tile, int warps,
                           int slices, int rounds) {
  const int groups = warps / slices * rounds;
  const int floats = 2 * tile.rows + (shape.has_norm ? 2 * shape.inputs : 0) +
                     (slices > 1 ? warps * tile.rows * tile.columns : 0);
  return {tile,
          {.x = ceil_div(round_up(shape.outputs, kPaddedOutputs), groups * tile.columns),
           .y = ceil_div(shape.rows, tile.rows),
           .threads = warps * kWarp,
           .shared_bytes = tile.rows * shape.inputs + 4 * floats},
          groups,
          slices};
}

namespace {

ResidentPlan large(const Card& card, const ProductShape& shape, const ResidentTile& tile) {
  const int row_tiles = ceil_div(shape.rows, 128);
  const int tiles = ceil_div(shape.outputs, 128);
  const int across = std::clamp(2 * card.multiprocessors / row_tiles, 1, tiles);
  return resident_plan(shape, tile, 4, 1, ceil_div(tiles, across));
}

}  // namespace

std::optional<ResidentPlan> plan_resident(const Card& card, const ProductShape& shape) {
  ResidentPlan plan = {};
  const int slices = shape.inputs % 512 == 0 && shape.inputs > 1024 ? 4 : 1;
  if (shape.rows <= 192) {
    plan = shape.outputs > 8192
               ? resident_plan(shape, {kernel::resident_32x32, 32, 32}, 8, 1, 1)
               : resident_plan(shape, {kernel::resident_16x16, 16, 16}, 8, slices, 1);
  } else if (shape.rows <= 1024) {
    plan = resident_plan(shape, {kernel::resident_32x16, 32, 16}, 8, slices > 1 ? 2 : 1, 1);
  } else {
    plan = large(card, shape, {kernel::resident_128x32, 128, 32});
  }
  if (plan.launch.shared_bytes > card.shared_per_block) return std::nullopt;
  return plan;
}

std::optional<ResidentPlan> plan_head(const Card& card, const ProductShape& shape) {
  const ResidentPlan small = resident_plan(shape, {kernel::head_32x32, 32, 32}, 8, 1, 1);
  const ResidentPlan big = large(card, shape, {kernel::head_128x32, 128, 32});
  if (small.launch.shared_bytes > card.shared_per_block) return std::nullopt;
  return shape.rows > 96 && big.launch.shared_bytes <= card.shared_per_block ? big : small;
}

TiledPlan plan_tiled(const Card& card, const ProductShape& shape, TiledInput input) {
  const auto plan = [&](Kernel<TiledArguments> kernel, int rows, int columns) {
    return TiledPlan{kernel, {ceil_div(shape.outputs, columns), ceil_div(shape.rows, rows)}};
  };
  const auto waves = [&](const TiledPlan& tiled) {
    return ceil_div(tiled.launch.x * tiled.launch.y, card.multiprocessors);
  };
  if (input == TiledInput::kBF16ToRound) {
    const TiledPlan shorter = plan(kernel::tiled_rounding_96x256, 96, 256);
    const TiledPlan taller = plan(kernel::tiled_rounding_128x256, 128, 256);
    return 4 * waves(shorter) < 5 * waves(taller) ? shorter : taller;
  }
  const bool int8 = input == TiledInput::kInt8;
  const TiledPlan small =
      plan(int8 ? kernel::tiled_int8_64x128 : kernel::tiled_bf16_64x128, 64, 128);
  const TiledPlan big =
      plan(int8 ? kernel::tiled_int8_128x256 : kernel::tiled_bf16_128x256, 128, 256);
  return 2 * waves(small) <= 5 * waves(big) ? small : big;
}

AttentionPlan plan_attention(const Card& card, const Batch& batch, int heads, int head_width,
                             Type type, bool with_memory) {
  const bool narrow = head_width == 64;
  if (type == Type::kF32) {
    return {narrow ? kernel::exact_attention_64 : kernel::exact_attention_128,
            {ceil_div(batch.longest, kExactAttentionTile), heads, batch.count, kAttentionBlock,
             3 * kExactAttentionTile * (head_width + 4) * 4}};
  }
  const bool tall = ceil_div(batch.longest, 128) * heads * batch.count >= 2 * card.multiprocessors;
  const int rows = tall ? 128 : 64;
  return {tall ? (narrow ? kernel::attention_128x64 : kernel::attention_128x128)
               : (narrow ? kernel::attention_64x64 : kernel::attention_64x128),
          {ceil_div(batch.longest, rows) * (with_memory ? 2 : 1), heads, batch.count,
           kAttentionBlock, (rows + 4 * kAttentionKeys) * 2 * head_width}};
}

}  // namespace harken::cuda
