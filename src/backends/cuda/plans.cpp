#include "backends/cuda/plans.h"

#include <algorithm>
#include <cmath>

#include "base/numeric.h"

namespace harken::cuda {

ResidentPlan resident_plan(const ProductShape& shape, const ResidentTile& tile, int warps,
                           int slices, int rounds) {
  const int rows = round_up(tile.rows, 16);
  const int groups = warps / slices * rounds;
  const int floats = 2 * rows + (shape.has_norm ? 2 * shape.inputs : 0) +
                     (slices > 1 ? warps * rows * tile.columns : 0);
  return {tile,
          {.x = ceil_div(round_up(shape.outputs, kPaddedOutputs), groups * tile.columns),
           .y = ceil_div(shape.rows, tile.rows),
           .threads = warps * kWarp,
           .shared_bytes = rows * shape.inputs + 4 * floats},
          groups,
          slices};
}

namespace {

constexpr ResidentTile kProductTiles[] = {
    {kernel::resident_8x8, 8, 8},      {kernel::resident_8x16, 8, 16},
    {kernel::resident_16x8, 16, 8},    {kernel::resident_16x16, 16, 16},
    {kernel::resident_16x32, 16, 32},  {kernel::resident_32x16, 32, 16},
    {kernel::resident_32x32, 32, 32},  {kernel::resident_64x32, 64, 32},
    {kernel::resident_128x32, 128, 32}};
constexpr ResidentTile kHeadTiles[] = {{kernel::head_32x32, 32, 32},
                                       {kernel::head_128x32, 128, 32}};

// A rough count of clocks: the work of the busiest multiprocessor, plus the waits that nothing
// hides, once for each wave of blocks.
double clocks(const Card& card, const ProductShape& shape, const ResidentPlan& plan) {
  const ResidentTile& tile = plan.tile;
  const int warps = plan.launch.threads / kWarp;
  const double inputs = shape.inputs;
  const double rows = std::min(tile.rows, shape.rows);
  const double columns = plan.groups * tile.columns;
  const double mma_rows = round_up(tile.rows, 16);
  const double staging = rows * inputs / (shape.has_norm ? 9 : 18);
  const double products =
      inputs * std::max({mma_rows * columns / 2200, columns / 24, mma_rows * plan.groups / 110});
  const double work = staging + products + tile.rows * columns / 14;

  const int rows_at_once = warps * (tile.rows > 32 ? 4 : tile.rows > 8 ? 2 : 1);
  const int rounds = plan.groups * plan.slices / warps;
  const double waits = 700 * std::ceil(rows / rows_at_once) + (plan.slices > 1 ? 150 : 0) +
                       rounds * (300 + inputs / plan.slices);

  constexpr int kSystemShared = 1024;
  const int together =
      std::clamp(card.shared_per_multiprocessor / (plan.launch.shared_bytes + kSystemShared), 1,
                 (tile.rows > 32 ? 8 : 16) / warps);  // the registers allow no more
  const int blocks = ceil_div(plan.launch.x * plan.launch.y, card.multiprocessors);
  const double idle = together * warps < kBlockWarps ? 1.5 : 1;
  const double hidden = 0.7 * std::min(waits, (std::min(blocks, together) - 1) * work);
  return idle * blocks * work + ceil_div(blocks, together) * (waits - hidden);
}

// The same for preparing the rows apart, and then a tiled product.
double tiled_clocks(const Card& card, const ProductShape& shape) {
  const double inputs = shape.inputs;
  const Launch launch = plan_tiled(card, shape, TiledInput::kInt8).launch;
  const double tile = static_cast<double>(shape.rows) * shape.outputs / launch.x / launch.y;
  const int blocks = ceil_div(launch.x * launch.y, card.multiprocessors);
  return 4000 + inputs * shape.rows / (shape.has_norm ? 3 : 6) / card.multiprocessors +
         blocks * (2500 + tile / 10 + inputs * std::max(tile / 1800, 6.0));
}

std::optional<ResidentPlan> fastest(const Card& card, const ProductShape& shape,
                                    std::span<const ResidentTile> tiles) {
  std::optional<ResidentPlan> best;
  double least = 0;
  const auto consider = [&](const ResidentPlan& plan) {
    if (plan.launch.shared_bytes > card.shared_per_block) return;
    const double time = clocks(card, shape, plan);
    if (!best || time < least) best = plan, least = time;
  };
  for (const ResidentTile& tile : tiles) {
    for (int warps = kBlockWarps; warps >= (tile.rows > 32 ? 4 : kBlockWarps); warps /= 2) {
      const int all = ceil_div(shape.outputs, warps * tile.columns);
      for (int rounds = 1; rounds < all; rounds += 1 + rounds / 4) {
        consider(resident_plan(shape, tile, warps, 1, ceil_div(all, ceil_div(all, rounds))));
      }
      consider(resident_plan(shape, tile, warps, 1, all));
    }
    for (int slices = 2; slices <= kBlockWarps; slices *= 2) {
      if (round_up(tile.rows, 16) * tile.columns <= 512 &&
          shape.inputs % (slices * kStageBytes) == 0) {
        consider(resident_plan(shape, tile, kBlockWarps, slices, 1));
      }
    }
  }
  return best;
}

}  // namespace

std::optional<ResidentPlan> plan_resident(const Card& card, const ProductShape& shape) {
  const auto plan = fastest(card, shape, kProductTiles);
  return plan && clocks(card, shape, *plan) < tiled_clocks(card, shape) ? plan : std::nullopt;
}

std::optional<ResidentPlan> plan_head(const Card& card, const ProductShape& shape) {
  return fastest(card, shape, kHeadTiles);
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
