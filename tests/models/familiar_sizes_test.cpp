#include "models/familiar_sizes.h"

#include <random>
#include <set>

#include "support/testing.h"

namespace harken {
namespace {

TEST(FamiliarSizes, LeaveSteadyWorkAlone) {
  FamiliarSizes sizes;
  for (int i = 0; i < 20; ++i) {
    const BatchSizes wanted = {13, 2000 + 16 * (i % 3), 192};
    EXPECT_EQ(sizes.fit(wanted), wanted);
  }
}

TEST(FamiliarSizes, HoldVariedBatchesInAFewShapes) {
  FamiliarSizes sizes;
  std::mt19937 random(1);
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  std::set<std::tuple<int, int, int>> shapes;
  for (int i = 0; i < 1000; ++i) {
    const BatchSizes wanted = {10 + below(20), 1000 + below(1000), 64 * (1 + below(3))};
    const auto [clips, rows, longest] = sizes.fit(wanted);
    ASSERT_TRUE(clips >= wanted.clips && rows >= wanted.rows && longest >= wanted.longest);
    ASSERT_LE(rows, 1.125 * wanted.rows);
    shapes.emplace(clips, rows, longest);
  }
  EXPECT_LT(shapes.size(), 100);
}

}  // namespace
}  // namespace harken
