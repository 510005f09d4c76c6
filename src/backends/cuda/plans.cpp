#include "backends/cuda/plans.h"

#include <algorithm>
#include <cmath>

#include "base/numeric.h"

namespace harken::cuda {
namespace {

int queue_bytes(const Card& card, int columns) {
  return card.architecture >= 80 ? kQueuedSteps * columns * kStepBytes : 0;
}

// As far as a multiprocessor's shared memory goes.
int blocks_together(const Card& card, const Launch& launch) {
  constexpr int kSystemShared = 1024;
  return card.shared_per_multiprocessor / (launch.shared_bytes + kSystemShared);
}

ResidentPlan resident_plan(const Card& card, const ProductShape& shape, const ResidentTile& tile,
                           int warps, int slices, int rounds) {
  const int rows = round_up(tile.rows, card.has_mma() ? 16 : 8);
  const int groups = warps / slices * rounds;
  const int floats = 2 * rows + (shape.has_norm ? 2 * shape.inputs : 0) +
                     (slices > 1 ? warps * tile.rows * tile.columns : 0);
  return {tile,
          {.x = ceil_div(round_up(shape.outputs, kPaddedOutputs), groups * tile.columns),
           .y = ceil_div(shape.rows, tile.rows),
           .threads = warps * kWarp,
           .shared_bytes = rows * shape.inputs + 4 * floats +
                           (tile.rows >= kTallTile ? queue_bytes(card, warps * tile.columns) : 0),
           .spread = tile.rows > 8},
          groups,
          slices};
}

constexpr ResidentTile kProductTiles[] = {
    {kernel::resident_8x8, 8, 8},     {kernel::resident_16x16, 16, 16},
    {kernel::resident_32x32, 32, 32}, {kernel::resident_64x32, 64, 32},
    {kernel::resident_96x32, 96, 32}, {kernel::resident_128x32, 128, 32}};
constexpr ResidentTile kHeadTiles[] = {
    {kernel::head_32x32, 32, 32}, {kernel::head_64x32, 64, 32}, {kernel::head_128x32, 128, 32}};

struct LeanTile {
  Kernel<ResidentArguments> kernel;
  LeanForm form;
  int rows;
  int columns;  // of a block
  int warps;
  int most_percent = 100;  // of the multiprocessors. Past that, the next tile is faster
};

// From the least work for a block to the most.
constexpr LeanTile kLeanTiles[] = {{kernel::normed_16x128, LeanForm::kNormed, 16, 128, 16, 75},
                                   {kernel::normed_16x256, LeanForm::kNormed, 16, 256, 16},
                                   {kernel::normed_32x256, LeanForm::kNormed, 32, 256, 16},
                                   {kernel::short_16x64, LeanForm::kShort, 16, 64, 8},
                                   {kernel::short_16x128, LeanForm::kShort, 16, 128, 16},
                                   {kernel::long_8x32, LeanForm::kLong, 8, 32, 8},
                                   {kernel::long_16x64, LeanForm::kLong, 16, 64, 16},
                                   {kernel::long_32x64, LeanForm::kLong, 32, 64, 16}};

// A rough count of clocks: the work of the busiest multiprocessor, plus the waits that other blocks
// do not hide, once for each wave. The constants were fitted to timings on an H100.
double clocks(const Card& card, const ProductShape& shape, const ResidentPlan& plan) {
  const ResidentTile& tile = plan.tile;
  const int warps = plan.launch.threads / kWarp;
  const double inputs = shape.inputs;
  const double rows = std::min(tile.rows, shape.rows);
  const double columns = plan.groups * tile.columns;
  // So many rows come from memory rather than from the cache.
  const double staging = rows * inputs / (shape.has_norm ? 12 : 24) * (shape.rows > 8192 ? 2 : 1);
  const double products_per_clock = card.has_mma() ? 2050 : 200;
  const double products = inputs * columns * std::max(tile.rows / products_per_clock, 1 / 47.0);
  const double work = 1560 + staging + products + tile.rows * columns / 29;

  const int rounds = plan.groups * plan.slices / warps;
  const double waits = 1600 * std::ceil(rows / warps / rows_at_once(tile.rows)) +
                       14 * (plan.slices - 1) + rounds * (560 + 0.4 * inputs / plan.slices);

  const bool few_registers = tile.rows < (card.has_mma() ? kTallTile : 16);
  const int most_warps = few_registers ? 16 : 8;  // that the registers allow
  const int together = std::clamp(blocks_together(card, plan.launch), 1, most_warps / warps);
  // Other lanes fill what a last wave leaves idle, but only once this lane fills its own share.
  const double grid = 1.0 * plan.launch.x * plan.launch.y / card.multiprocessors;
  const double blocks = card.is_shared ? std::max<double>(grid, together) : std::ceil(grid);
  const double waves = card.is_shared ? blocks / together : std::ceil(blocks / together);
  const double idle = together * warps < kBlockWarps ? 1.5 : 1;
  const double hidden = 0.84 * std::min(waits, (std::min<double>(blocks, together) - 1) * work);
  return idle * blocks * work + waves * (waits - hidden);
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
    if (!card.has(tile.kernel)) continue;
    for (int warps = kBlockWarps; warps >= (tile.rows >= kTallTile ? 4 : kBlockWarps); warps /= 2) {
      const int all = ceil_div(shape.outputs, warps * tile.columns);
      for (int rounds = 1; rounds < all; rounds += 1 + rounds / 4) {
        consider(resident_plan(card, shape, tile, warps, 1, ceil_div(all, ceil_div(all, rounds))));
      }
      consider(resident_plan(card, shape, tile, warps, 1, all));
    }
    for (int slices = 2; slices <= kBlockWarps; slices *= 2) {
      if (tile.rows <= kTallestSliced && shape.inputs % (slices * kStageBytes) == 0) {
        consider(resident_plan(card, shape, tile, kBlockWarps, slices, 1));
      }
    }
  }
  return best;
}

}  // namespace

std::optional<ResidentPlan> plan_resident(const Card& card, const ProductShape& shape) {
  // Long rows fit only short tiles, each of which reads all the weights again.
  const int most_rows = shape.inputs == inputs_of(LeanForm::kLong) ? 16 : 4;  // of a multiprocessor
  if (shape.inputs >= 1024 && shape.rows > most_rows * card.multiprocessors) return std::nullopt;
  // Neighbouring launches are faster when they share code, so the shortest tile is for decoders.
  return fastest(card, shape, std::span(kProductTiles).subspan(shape.rows > 32 ? 1 : 0));
}

std::optional<ResidentPlan> plan_head(const Card& card, const ProductShape& shape) {
  return fastest(card, shape, kHeadTiles);
}

std::optional<RowPlan> plan_row(const Card& card, const ProductShape& shape) {
  constexpr int kMostOutputs = 5120;  // a head has more, and would round the row too often
  if (shape.rows > 2 || shape.outputs > kMostOutputs ||
      shape.inputs > 4 * kBlock * row_quads(shape.has_norm)) {
    return std::nullopt;
  }
  const auto blocks = [&](int slices) { return ceil_div(4 * slices * shape.outputs, kBlock); };
  int slices = 2;
  while (slices < 8 && (slices * kRowSteps * kStepBytes < shape.inputs ||
                        shape.rows * blocks(2 * slices) <= card.multiprocessors)) {
    slices *= 2;
  }
  return RowPlan{shape.has_norm ? kernel::normed_row : kernel::plain_row,
                 {.x = blocks(slices), .y = shape.rows, .shared_bytes = shape.inputs},
                 slices};
}

std::optional<LeanPlan> plan_lean(const Card& card, const ProductShape& shape, LeanForm form) {
  if (shape.rows <= 16)
    return std::nullopt;  // a decoder is faster with one kernel for all its layers
  for (const LeanTile& tile : kLeanTiles) {
    const bool suits = tile.form == form && inputs_of(form) == shape.inputs;
    if (!card.has(tile.kernel) || !suits || shape.outputs % tile.columns != 0) continue;
    const int rows = round_up(tile.rows, 16);
    const int slices = shape.inputs / kLeanWidth;
    const int floats = 2 * rows + (tile.form == LeanForm::kNormed ? 2 * shape.inputs : 0) +
                       (slices > 1 ? slices * tile.rows * tile.columns : 0);
    const Launch launch = {.x = shape.outputs / tile.columns,
                           .y = ceil_div(shape.rows, tile.rows),
                           .threads = tile.warps * kWarp,
                           .shared_bytes = rows * shape.inputs + 4 * floats,
                           .spread = true};
    if (launch.x * launch.y <= tile.most_percent * card.multiprocessors / 100)
      return LeanPlan{tile.kernel, launch};
  }
  return std::nullopt;
}

std::optional<LayerEndPlan> plan_layer_end(const Card& card, int rows, int next_outputs,
                                           Finish activation) {
  if (!card.has(kernel::layer_end)) return std::nullopt;
  // A cluster lies within one of the card's groups of up to 18 multiprocessors. A group has room
  // for two, but they share its bandwidth.
  const int groups = card.multiprocessors / 18;
  constexpr int kLeastSplitRows = 12;  // below this, separate products are faster
  const bool has_relu = activation == Finish::kRelu;
  if (has_relu && !card.is_shared && rows > kLeastSplitRows * groups &&
      rows <= 2 * kSplitEndRows * groups && next_outputs % kEndWidth == 0 &&
      next_outputs <= kEndHidden) {
    const int height = ceil_div(rows, rows <= kSplitEndRows * groups ? groups : 2 * groups);
    return LayerEndPlan{kernel::split_layer_end,
                        {.x = kSplitEndBlocks * ceil_div(rows, height),
                         .threads = kSplitEndBlock,
                         .shared_bytes = kEndSharedBytes,
                         .cluster = kSplitEndBlocks},
                        height};
  }
  const int tiles = ceil_div(rows, kEndRows);
  // A block takes some 60 microseconds on an H100, which separate products beat below 2,000 rows.
  if (4 * tiles < card.multiprocessors || next_outputs % (2 * kPaddedOutputs) != 0)
    return std::nullopt;
  return LayerEndPlan{has_relu ? kernel::layer_end : kernel::gelu_layer_end,
                      {.x = tiles, .threads = kEndBlock, .shared_bytes = kEndSharedBytes}};
}

TiledPlan plan_tiled(const Card& card, const ProductShape& shape, TiledInput input) {
  const auto plan = [&](Kernel<TiledArguments> kernel, int rows, int columns) {
    return TiledPlan{
        kernel,
        {.x = ceil_div(shape.outputs, columns),
         .y = ceil_div(shape.rows, rows),
         .shared_bytes = rows * (kTiledStages * kStageBytes + 4) + queue_bytes(card, columns)}};
  };
  const auto waves = [&](const TiledPlan& tiled) {
    return ceil_div(tiled.launch.x * tiled.launch.y, card.multiprocessors);
  };
  if (input == TiledInput::kBF16ToRound) {
    // With mma.sync, two small blocks hide each other's waits, if the card has room for them.
    const TiledPlan paired = plan(kernel::tiled_rounding_64x256, 64, 256);
    if (!card.has(kernel::layer_end) && blocks_together(card, paired.launch) >= 2) return paired;
    const TiledPlan shorter = plan(kernel::tiled_rounding_96x256, 96, 256);
    const TiledPlan taller = plan(kernel::tiled_rounding_128x256, 128, 256);
    return 4 * waves(shorter) < 5 * waves(taller) ? shorter : taller;
  }
  const bool int8 = input == TiledInput::kInt8;
  const TiledPlan small =
      plan(int8 ? kernel::tiled_int8_64x128 : kernel::tiled_bf16_64x128, 64, 128);
  const TiledPlan big =
      plan(int8 ? kernel::tiled_int8_128x256 : kernel::tiled_bf16_128x256, 128, 256);
  return !card.has(big.kernel) || 2 * waves(small) <= 5 * waves(big) ? small : big;
}

std::optional<TiledPlan> plan_streamed(const Card& card, const ProductShape& shape) {
  if (!card.has(kernel::streamed_128x256) || shape.outputs % kPaddedOutputs != 0 ||
      std::min(shape.inputs, shape.outputs) <= kEndWidth || shape.rows < 8 * card.multiprocessors) {
    return std::nullopt;
  }
  const auto tiles = [&](int width) {
    return ceil_div(shape.rows, kStreamedRows) * (shape.outputs / width);
  };
  const auto waves = [&](int width) { return ceil_div(tiles(width), card.multiprocessors); };
  // A narrow tile waits for the cache, so it takes well over half the time of a wide one.
  const bool wide = shape.outputs % 256 == 0 && 100 * waves(256) <= 62 * waves(128);
  const int columns = wide ? 256 : 128;
  // Blocks that soon end leave gaps for other lanes.
  const int tiles_of_block = card.is_shared ? 2 : waves(columns);
  return TiledPlan{wide ? kernel::streamed_128x256 : kernel::streamed_128x128,
                   {.x = ceil_div(tiles(columns), tiles_of_block),
                    .threads = kEndBlock,
                    .shared_bytes = kEndSharedBytes}};
}

AttentionPlan plan_attention(const Card& card, const Batch& batch, int heads, int head_width,
                             Type type, bool has_memory) {
  const bool narrow = head_width == 64;
  if (type == Type::kF32) {
    return {narrow ? kernel::exact_attention_64 : kernel::exact_attention_128,
            {ceil_div(batch.longest, kExactAttentionTile), heads, batch.count, kAttentionBlock,
             kExactAttentionTile * (2 * (head_width + 4) + kExactAttentionTile + 4) * 4}};
  }
  const auto blocks = [&](int height) {
    return ceil_div(batch.longest, height) * heads * batch.count;
  };
  if (!narrow && blocks(kSplitQueries) <= card.multiprocessors) {
    return {kernel::split_attention_128,
            {ceil_div(batch.longest, kSplitQueries), heads, batch.count, kSplitBlock,
             kSplitSharedBytes, true}};
  }
  const bool tall = blocks(128) > 3 * card.multiprocessors / 2;
  if (narrow && !has_memory && card.has(kernel::teamed_attention_64)) {
    int height = kTeamedRows;
    while (height > 64 && blocks(height - 64) <= card.multiprocessors) height -= 64;
    return {kernel::teamed_attention_64,
            {ceil_div(batch.longest, height), heads, batch.count, kTeamedBlock, kTeamedSharedBytes},
            height};
  }
  if (!narrow && card.has(kernel::wgmma_attention_128) && blocks(128) > card.multiprocessors) {
    return {kernel::wgmma_attention_128,
            {ceil_div(batch.longest, 128), heads, batch.count, kBlock,
             (128 + 4 * kAttentionKeys) * 2 * head_width},
            128};
  }
  const int most_rows = tall ? 128 : 64;
  // A block's warps share the bandwidth of shared memory, so spread them while the card has room.
  int height = most_rows;
  while (height > 32 && blocks(height / 2) <= card.multiprocessors) height /= 2;
  return {tall ? (narrow ? kernel::attention_128x64 : kernel::attention_128x128)
               : (narrow ? kernel::attention_64x64 : kernel::attention_64x128),
          {ceil_div(batch.longest, height), heads, batch.count, kAttentionBlock,
           (most_rows + 4 * kAttentionKeys) * 2 * head_width, true},
          height};
}

}  // namespace harken::cuda
