// Launch shapes for cards that we do not have: within their limits, and covering all the work.
#include "backends/cuda/plans.h"

#include <gtest/gtest.h>

#include <string_view>
#include <vector>

#include "base/error.h"

namespace harken::cuda {
namespace {

constexpr int kKb = 1024;

std::vector<Card> cards() {
  return {{"P100", 60, 56, 0, 48 * kKb, 64 * kKb},
          {"GTX 1060", 61, 10, 0, 48 * kKb, 96 * kKb},
          {"V100", 70, 80, 0, 96 * kKb, 96 * kKb},
          {"RTX 2060", 75, 30, 0, 64 * kKb, 64 * kKb},
          {"RTX 3050", 86, 20, 0, 99 * kKb, 100 * kKb},
          {"RTX 4090", 89, 128, 0, 99 * kKb, 100 * kKb},
          {"H100", 90, 132, 0, 99 * kKb, 228 * kKb},
          {"RTX 5060 Ti", 120, 36, 0, 99 * kKb, 100 * kKb}};
}

std::vector<ProductShape> shapes() {
  std::vector<ProductShape> all;
  for (const int rows : {1, 16, 17, 54, 171, 504, 1500, 4000, 10944, 96000}) {
    for (const int width : {128, 384, 512, 768, 1280}) {
      for (const int outputs : {width, 3 * width, 4 * width, 1001, 51866}) {
        all.push_back({rows, outputs, width, true});
      }
      all.push_back({rows, width, 4 * width, false});
    }
  }
  return all;
}

void expect_sound(const Card& card, const ProductShape& shape, const ResidentPlan& plan) {
  SCOPED_TRACE(concat(card.name, ": ", shape.rows, " rows, ", shape.inputs, " to ", shape.outputs));
  EXPECT_LE(plan.launch.shared_bytes, card.shared_per_block);
  EXPECT_TRUE(card.has(plan.tile.kernel));
  EXPECT_LE(plan.launch.threads, kBlock);
  EXPECT_GE(plan.launch.y * plan.tile.rows, shape.rows);
  EXPECT_GE(plan.launch.x * plan.groups * plan.tile.columns, shape.outputs);
  EXPECT_EQ(shape.inputs % (plan.slices * kStageBytes), 0);
  if (plan.slices > 1) {
    // Warps that slice a row meet at a barrier, so each must have exactly one group.
    EXPECT_EQ(plan.groups * plan.slices * kWarp, plan.launch.threads);
    EXPECT_EQ(kPaddedOutputs % (plan.groups * plan.tile.columns), 0);
  }
}

TEST(Plans, ResidentProductsFitTheCardAndCoverTheOutput) {
  int planned = 0;
  for (const Card& card : cards()) {
    for (const ProductShape& shape : shapes()) {
      for (const auto& plan : {plan_resident(card, shape), plan_head(card, shape)}) {
        if (plan) expect_sound(card, shape, *plan), ++planned;
      }
    }
  }
  EXPECT_GT(planned, 1000);
}

TEST(Plans, LeanProductsFitTheCardInOneWave) {
  int planned = 0;
  for (const Card& card : cards()) {
    for (const ProductShape& shape : shapes()) {
      for (const LeanForm form : {LeanForm::kNormed, LeanForm::kShort, LeanForm::kLong}) {
        const auto plan = plan_lean(card, shape, form);
        if (!plan) continue;
        ++planned;
        EXPECT_TRUE(card.has(plan->kernel)) << card.name;
        EXPECT_LE(plan->launch.shared_bytes, card.shared_per_block) << card.name;
        EXPECT_LE(plan->launch.x * plan->launch.y, card.multiprocessors) << card.name;
      }
    }
  }
  EXPECT_GT(planned, 20);
}

TEST(Plans, ARowProductsThreadsHoldAllItsWeights) {
  int planned = 0;
  for (const Card& card : cards()) {
    for (const ProductShape& shape : shapes()) {
      const auto plan = plan_row(card, shape);
      if (!plan) continue;
      ++planned;
      EXPECT_GE(plan->slices * kRowSteps * kStepBytes, shape.inputs);
      EXPECT_GE(plan->launch.x * kBlock, 4 * plan->slices * shape.outputs);
    }
  }
  EXPECT_GT(planned, 100);
}

TEST(Plans, OnlyHoppersCubinEndsALayerAtOnce) {
  for (Card card : cards()) {
    EXPECT_EQ(plan_layer_end(card, 10944, 1536).has_value(), card.architecture == 90) << card.name;
    card.runs_ptx = true;
    EXPECT_FALSE(plan_layer_end(card, 10944, 1536)) << card.name;
  }
}

TEST(Plans, ClustersCoverTheirRowsInOneWave) {
  int planned = 0;
  for (const int multiprocessors : {16, 78, 114, 132}) {
    const Card card = {"Hopper", 90, multiprocessors, 0, 99 * kKb, 228 * kKb};
    for (int rows = 1; rows < 700; ++rows) {
      const auto plan = plan_layer_end(card, rows, 1536);
      if (!plan || plan->launch.cluster == 1) continue;
      ++planned;
      const int clusters = plan->launch.x / plan->launch.cluster;
      EXPECT_LE(plan->height, kSplitEndRows);
      EXPECT_LE(plan->launch.x, multiprocessors);
      EXPECT_GE(clusters * plan->height, rows);
      EXPECT_LT((clusters - 1) * plan->height, rows);
    }
  }
  EXPECT_GT(planned, 1000);
}

TEST(Plans, TiledProductsFitTheCardWithKernelsThatItHas) {
  for (const Card& card : cards()) {
    for (const ProductShape& shape : shapes()) {
      const TiledPlan plan = plan_tiled(card, shape, TiledInput::kInt8);
      EXPECT_TRUE(card.has(plan.kernel)) << card.name;
      EXPECT_LE(plan.launch.shared_bytes, card.shared_per_block) << card.name;
    }
  }
}

TEST(Plans, AHeadsArithmeticDoesNotDependOnItsBatch) {
  for (const Card& card : cards()) {
    for (const ProductShape& shape : shapes()) {
      const auto plan = plan_head(card, shape);
      const auto alone = plan_head(card, {1, shape.outputs, shape.inputs, shape.has_norm});
      ASSERT_EQ(plan.has_value(), alone.has_value());
      EXPECT_TRUE(!plan || plan->tile.columns == LogitGroup::kSize);
    }
  }
}

TEST(Plans, AttentionFitsTheCardWithKernelsThatItHas) {
  for (const Card& card : cards()) {
    for (const Type type : {Type::kF32, card.has_bf16() ? Type::kBF16 : Type::kF32}) {
      for (const int head_width : {64, 128}) {
        for (const int count : {1, 128}) {
          const AttentionPlan plan =
              plan_attention(card, {nullptr, count, 504}, 4, head_width, type);
          EXPECT_LE(plan.launch.shared_bytes, card.shared_per_block) << card.name;
          ASSERT_TRUE(card.has(plan.kernel)) << card.name;
          EXPECT_TRUE(
              std::string_view(kKernelNames[plan.kernel.index]).ends_with(concat(head_width)));
        }
      }
    }
  }
}

}  // namespace
}  // namespace harken::cuda
