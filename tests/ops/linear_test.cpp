// Norms, linear layers and their fusions.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ops/backends.h"
#include "weights/quantize.h"

namespace harken {
namespace {

struct Shape {
  int rows;
  int outputs;
  int inputs;

  std::string name() const { return concat(rows, " rows, ", inputs, " to ", outputs); }
  const Layer& layer() const { return seeded_layer(outputs, inputs); }
};

constexpr Shape kWideShapes[] = {
    {1, 384, 384},  {2, 1536, 512},   {3, 128, 128},    {5, 512, 2048},  {9, 1280, 1280},
    {17, 384, 256}, {7, 1280, 5120},  {54, 512, 512},   {65, 2048, 512}, {129, 256, 384},
    {4, 1001, 384}, {2113, 384, 256}, {33, 25055, 128}, {1, 1001, 1280}, {2, 128, 5120}};
constexpr Shape kOddShapes[] = {{1, 140, 400},   {67, 250, 140}, {301, 128, 250},
                                {19, 250, 128},  {8, 248, 140},  {55, 1536, 560},
                                {130, 384, 240}, {3, 1, 1},      {5, 17, 33}};

std::string name_of(Epilogue epilogue) {
  return concat("activation ", static_cast<int>(epilogue.activation));
}

// Every pairing of types and epilogues. Large shapes take only the two that models use most.
void record_products(Rig& rig, const Table& input, const Linear& weights, Type narrow,
                     Tolerance single, Tolerance stored) {
  const int rows = input.rows;
  const Matrix wide_in = rig.matrix(input);
  const Matrix narrow_in = rig.matrix(rounded(input), narrow);
  const auto product = [&](const char* types, Type type, Matrix in, Epilogue epilogue,
                           Tolerance tolerance) {
    const Matrix out = rig.output(rows, weights.outputs, type);
    rig.ops.linear(out, in, weights, epilogue);
    rig.record(concat(types, ", ", name_of(epilogue)), out, tolerance);
  };
  product("f32 to operand", narrow, wide_in, {Activation::kRelu}, stored);
  const Matrix sum = rig.matrix(rig.random(rows, weights.outputs));
  rig.ops.linear(sum, narrow_in, weights, {.accumulate = true});
  rig.record("operand added to f32", sum, single);

  if (static_cast<int64_t>(rows) * weights.outputs * weights.inputs > 20'000'000) return;
  product("f32 to f32", Type::kF32, wide_in, {}, single);
  product("operand to f32", Type::kF32, narrow_in, {Activation::kGelu}, single);
  product("operand to operand", narrow, narrow_in, {}, stored);
}

TEST_P(OpsTest, Int8LinearSumsExactly) {
  for (const Shape shape : kWideShapes) {
    compare(shape.name(), [&](Rig& rig) {
      const Linear& weights = rig.linear(shape.layer(), Arithmetic::kInt8, shape.rows != 3);
      record_products(rig, rig.random_steps(shape.rows, shape.inputs), weights, rig.operand,
                      kSingle, kStored);
    });
  }
}

TEST_P(OpsTest, Int8LinearRoundsEachRowToItsOwnScale) {
  compare("", [](Rig& rig) {
    Table input = rig.random(13, 512);
    for (int row = 0; row < input.rows; ++row) {
      for (float& value : input.row(row)) value = std::ldexp(value, 5 * row - 30);
      input.at(row, 7) *= 100;
    }
    std::ranges::fill(input.row(4), 0);
    const Linear& weights = rig.linear(seeded_layer(384, 512), Arithmetic::kInt8, false);
    record_products(rig, input, weights, rig.operand, kQuantized, kQuantized);
  });
}

TEST_P(OpsTest, Int8LinearDoesNotSaturate) {
  compare("", [](Rig& rig) {
    const auto signs = [](int rows) {
      Table table(rows, 5120);
      for (int row = 0; row < rows; ++row) {
        for (int i = 0; i < table.columns; ++i) table.at(row, i) = (row >> i % 4 & 1) != 0 ? -1 : 1;
      }
      return table;
    };
    Layer layer = {signs(128)};
    layer.int8 = quantize(layer.weights.values, 128);
    const Linear& weights = rig.linear(layer, Arithmetic::kInt8);
    for (const int rows : {1, 16}) {
      const Matrix out = rig.output(rows, 128);
      rig.ops.linear(out, rig.matrix(signs(rows)), weights, {});
      rig.record(concat(rows, " rows"), out, kSingle);
    }
  });
}

TEST_P(OpsTest, FloatLinear) {
  for (const auto shapes : {std::span<const Shape>(kWideShapes), {kOddShapes}}) {
    for (const Shape shape : shapes) {
      if (shape.outputs == 1) continue;  // a lone value has no RMS to measure rounding against
      compare(shape.name(), [&](Rig& rig) {
        const Linear& weights = rig.linear(shape.layer(), Arithmetic::kFloat, shape.rows != 3);
        record_products(rig, rig.random(shape.rows, shape.inputs), weights, rig.operand, kHalf,
                        kHalf);
      });
    }
  }
}

TEST_P(OpsTest, ExactFloatLinear) {
  for (const Shape shape : kOddShapes) {
    compare(shape.name(), [&](Rig& rig) {
      const Linear& weights = rig.linear(shape.layer(), Arithmetic::kExactFloat, shape.rows != 301);
      record_products(rig, rig.random(shape.rows, shape.inputs), weights, Type::kF32, kSingle,
                      kSingle);
    });
  }
}

TEST_P(OpsTest, LinearTakesValuesPastF16) {
  compare("", [](Rig& rig) {
    Table input = rig.random_steps(21, 512);
    for (float& value : input.values) value *= 0x1p20F;
    const Layer& layer = seeded_layer(384, 512);
    record_products(rig, input, rig.linear(layer, Arithmetic::kInt8), rig.operand, kSingle,
                    kStored);
    record_products(rig, input, rig.linear(layer, Arithmetic::kFloat), rig.operand, kHalf, kHalf);
  });
}

TEST_P(OpsTest, LinearKeepsNonFiniteRowsToThemselves) {
  for (const Arithmetic arithmetic : {Arithmetic::kInt8, Arithmetic::kFloat}) {
    compare(name_of(arithmetic), [&](Rig& rig) {
      const Linear& weights = rig.linear(seeded_layer(384, 512), arithmetic);
      Table input = rig.random_steps(11, 512);
      input.at(2, 0) = kNan;
      input.at(7, 511) = -kNan;
      record_products(rig, input, weights, rig.operand, kHalf, kHalf);

      input.at(4, 100) = kInfinity;
      input.at(9, 300) = -kInfinity;
      const Matrix out = rig.output(11, 384);
      rig.ops.linear(out, rig.matrix(input), weights, {});
      rig.record("infinities", out, kHalf);
    });
  }
}

TEST_P(OpsTest, GeluIsAccurateOverItsWholeRange) {
  compare("", [](Rig& rig) {
    Table input(4001, 1);
    for (int i = 0; i < input.rows; ++i) input.at(i, 0) = static_cast<float>(i - 2000) / 160;
    input.at(0, 0) = -1e30F;
    input.at(4000, 0) = 1e30F;
    // The constant second output makes the tolerance absolute where the first is tiny.
    Layer layer = {Table(2, 1), {0, 1}};
    layer.weights.at(0, 0) = 1;
    const Matrix out = rig.output(input.rows, 2);
    rig.ops.linear(out, rig.matrix(input), rig.linear(layer, Arithmetic::kExactFloat),
                   {Activation::kGelu});
    rig.record("gelu", out, kSingle);
  });
}

// Rows like a residual stream's: off centre, and in turn tiny, plain and past f16's range.
Table residual_rows(Rig& rig, int rows, int columns) {
  constexpr float kScales[] = {1, 1e5F, 1e-3F};
  Table table = rig.random(rows, columns);
  for (int row = 0; row < rows; ++row) {
    for (float& value : table.row(row)) value = (value + 3) * kScales[row % 3];
  }
  if (rows > 4) table.at(4, columns - 1) = kNan;
  return table;
}

TEST_P(OpsTest, Norm) {
  for (const int columns : {384, 512, 560, 1280}) {
    compare(concat(columns, " columns"), [&](Rig& rig) {
      const int rows = columns == 384 ? 1 : 131;
      const Norm norm = rig.norm(columns);
      const Matrix in = rig.matrix(residual_rows(rig, rows, columns));
      const Matrix out = rig.output(rows, columns);
      rig.ops.norm(out, in, norm);
      rig.record("apart", out, kSingle);
      rig.ops.norm(in, in, norm);
      rig.record("in place", in, kSingle);
    });
  }
}

TEST_P(OpsTest, NormLinear) {
  constexpr Shape kShapes[] = {{1, 1536, 512},  {6, 1001, 384},   {55, 1536, 560}, {9, 1280, 1280},
                               {171, 512, 512}, {2113, 128, 256}, {48, 512, 2048}};
  for (const Shape shape : kShapes) {
    for (const Arithmetic arithmetic : {Arithmetic::kInt8, Arithmetic::kFloat}) {
      if (arithmetic == Arithmetic::kInt8 && shape.layer().int8.values == nullptr) continue;
      compare(concat(shape.name(), ", ", name_of(arithmetic)), [&](Rig& rig) {
        const Linear& weights = rig.linear(shape.layer(), arithmetic);
        const Norm norm = rig.norm(shape.inputs);
        const Matrix in = rig.matrix(residual_rows(rig, shape.rows, shape.inputs));
        const Tolerance tolerance = arithmetic == Arithmetic::kInt8 ? kQuantized : kHalf;
        const Matrix wide = rig.output(shape.rows, shape.outputs);
        rig.ops.norm_linear(wide, in, norm, weights, {});
        rig.record("to f32", wide, tolerance);
        const Matrix narrow = rig.output(shape.rows, shape.outputs, rig.operand);
        rig.ops.norm_linear(narrow, in, norm, weights, {Activation::kGelu});
        rig.record("to operand", narrow, tolerance);
      });
    }
  }
}

TEST_P(OpsTest, FeedForward) {
  constexpr Shape kShapes[] = {{1, 1536, 384}, {55, 2048, 512}, {3, 5120, 1280}, {1100, 512, 128}};
  for (const Shape shape : kShapes) {
    for (const Arithmetic arithmetic : {Arithmetic::kInt8, Arithmetic::kFloat}) {
      compare(concat(shape.name(), ", ", name_of(arithmetic)), [&](Rig& rig) {
        const Linear& up = rig.linear(shape.layer(), arithmetic);
        const Linear& down = rig.linear(seeded_layer(shape.inputs, shape.outputs), arithmetic);
        const Matrix x = rig.matrix(residual_rows(rig, shape.rows, shape.inputs));
        rig.ops.feed_forward(x, rig.output(shape.rows, shape.outputs, rig.operand),
                             rig.norm(shape.inputs), up,
                             shape.inputs == 512 ? Activation::kRelu : Activation::kGelu, down);

        rig.record("x", x, arithmetic == Arithmetic::kInt8 ? kRequantized : kHalf);
      });
    }
  }
}

TEST_P(OpsTest, EndLayer) {
  struct Case {
    int rows, width;
    bool has_next;
    Activation activation = Activation::kRelu;
  };
  for (const Case test : {Case{1, 512, true},
                          {67, 512, true},
                          {9, 512, false},
                          {30, 128, true},
                          {66, 128, true, Activation::kGelu}}) {
    compare(concat(test.rows, " rows"), [&](Rig& rig) {
      const int width = test.width;
      const auto layer = [&](int outputs, int inputs) {
        return &rig.linear(seeded_layer(outputs, inputs), Arithmetic::kInt8);
      };
      const LayerEnd end = {
          *layer(width, width),     rig.norm(width),
          *layer(4 * width, width), *layer(width, 4 * width),
          rig.norm(width),          test.has_next ? layer(3 * width, width) : nullptr,
          test.activation};
      const Matrix x = rig.matrix(residual_rows(rig, test.rows, width));
      const Matrix projected = rig.output(test.rows, 3 * width, rig.operand);
      const Matrix hidden = rig.output(test.rows, 4 * width, rig.operand);
      rig.ops.end_layer(x, projected, hidden, rig.operands(rig.random_steps(test.rows, width)),
                        end);
      rig.record("x", x, kRequantized);
      rig.record("projected", projected, kTwiceRequantized);
    });
  }
}

}  // namespace
}  // namespace harken
