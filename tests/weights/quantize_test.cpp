#include "weights/quantize.h"

#include <cmath>
#include <cstring>

#include "base/aligned.h"
#include "support/testing.h"
#include "weights/arena.h"

namespace harken {
namespace {

TEST(Quantize, RoundsEachRowWithItsOwnScale) {
  constexpr int kOutputs = 19;
  constexpr int kInputs = 256;
  std::mt19937 random(1);
  std::vector<float> weights(kOutputs * kInputs);
  for (size_t i = 0; i < weights.size(); ++i) {
    weights[i] =
        std::ldexp(std::normal_distribution<float>()(random), static_cast<int>(i / kInputs) - 9);
  }
  const Int8Matrix matrix = quantize(weights, kOutputs);
  for (int o = 0; o < matrix.padded_outputs(); ++o) {
    int sum = 0;
    int peak = 0;
    for (int i = 0; i < kInputs; ++i) {
      const int value = int{matrix.values[matrix.offset(o, i)]};
      const float expected = o < kOutputs ? weights[o * kInputs + i] : 0;
      ASSERT_NEAR(value * matrix.scales[o], expected, 0.5001 * matrix.scales[o]) << o << " " << i;
      sum += value;
      peak = std::max(peak, std::abs(value));
    }
    EXPECT_EQ(matrix.sums[o], sum);
    EXPECT_EQ(peak, o < kOutputs ? 127 : 0);
  }
}

TEST(Quantize, DoesNotHideANaN) {
  std::vector<float> weights(128, 1);
  weights[5] = NAN;
  EXPECT_TRUE(std::isnan(quantize(weights, 1).scales[0]));
}

TEST(Arena, PartsAreAlignedAndApartAndOutliveIt) {
  const std::vector<size_t> sizes = {1, 1000, 40 << 20, 40 << 20, 70 << 20, 3};
  std::vector<std::shared_ptr<void>> parts;
  {
    Arena arena;
    for (const size_t size : sizes) {
      parts.push_back(arena.take(size));
      std::memset(parts.back().get(), static_cast<int>(parts.size()), size);
    }
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto* bytes = static_cast<const char*>(parts[i].get());
    EXPECT_EQ(reinterpret_cast<uintptr_t>(bytes) % kBufferAlignment, 0);
    EXPECT_EQ(bytes[0], i + 1);
    EXPECT_EQ(bytes[sizes[i] - 1], i + 1);
  }
}

TEST(BalancingFactors, UndoAChannelThatIsLargeWhereItsWeightsAreSmall) {
  const auto read = [](int /*output*/, std::span<float> row) {
    std::ranges::fill(row, 1.0F);
    row[3] = 0.02F;
  };
  std::vector<float> powers(128, 1);
  powers[3] = 50 * 50;
  const std::vector<float> factors = balancing_factors({4, 128, read}, powers);
  EXPECT_NEAR(factors[3] / factors[0], 50, 0.01);
}

TEST(Halves, EveryFiniteValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    const bool is_nan = (bits & 0x7FFF) > 0x7C00;
    ASSERT_EQ(std::isnan(f16_to_float(bits)), is_nan);
    ASSERT_EQ(float_to_f16(f16_to_float(bits)), is_nan ? (bits & 0x8000) | 0x7E00 : bits);
  }
  EXPECT_EQ(f16_to_float(0x7BFF), 65504);
  EXPECT_EQ(f16_to_float(0x0001), 0x1p-24F);
  EXPECT_EQ(float_to_f16(1 + 0x1p-11F), 0x3C00);  // a tie goes to the even one
  EXPECT_EQ(float_to_bf16(1 + 0x3p-8F), 0x3F82);
}

}  // namespace
}  // namespace harken
