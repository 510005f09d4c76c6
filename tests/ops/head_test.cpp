// The heads that turn rows into probabilities and ids.
#include <algorithm>
#include <vector>

#include "base/error.h"
#include "ops/backends.h"
#include "weights/quantize.h"

namespace harken {
namespace {

TEST_P(OpsTest, Softmax) {
  struct Case {
    int rows, columns, first, count;
  };
  for (const Case test :
       {Case{301, 248, 0, 1}, {1, 5, 0, 5}, {3, 51865, 50259, 104}, {6, 99, 0, 99}}) {
    compare(concat(test.columns, " columns"), [&](Rig& rig) {
      Table logits = rig.random(test.rows, test.columns, 4);
      for (float& value : logits.row(0)) value += 200;
      if (test.rows > 2) logits.at(2, test.columns - 1) = kNan;
      const Matrix out = rig.output(test.rows, test.count);
      rig.ops.softmax(out, rig.matrix(logits), test.first);
      rig.record("out", out, kSingle);
    });
  }
}

void record_top_tokens(Rig& rig, const Table& input, const Linear& head,
                       const std::vector<uint8_t>& allowed, int count) {
  auto* out = static_cast<TopTokens*>(rig.poisoned(input.rows * sizeof(TopTokens)));
  rig.ops.top_tokens(out, rig.matrix(input), head, allowed.empty() ? nullptr : rig.array(allowed),
                     count);
  Table ids(input.rows, count);
  Table scores(input.rows, count + 2, kNan);
  int row = 0;
  for (const TopTokens& top : rig.read(out, input.rows)) {
    scores.at(row, count + 1) = top.log_sum_exp;
    if (std::isfinite(top.log_sum_exp)) {
      std::copy_n(top.ids, count, &ids.at(row, 0));
      std::copy_n(top.logits, count, &scores.at(row, 0));
      scores.at(row, count) = top.blank_logit;
    }
    ++row;
  }
  const std::string label = concat("best ", count, allowed.empty() ? "" : " of a mask");
  rig.record(label + ": ids", ids, kIdentical);
  rig.record(label + ": logits, blank and log-sum-exp", scores, kSingle);
}

// Weights and inputs lose nothing in any arithmetic, so ids must agree exactly.
Layer exact_head(int outputs, int inputs) {
  Layer layer = seeded_layer(outputs, inputs);
  layer.weights = rounded(layer.weights);
  // Equal logits, near and far apart, that are often the best.
  layer.bias[5] = 3;
  for (const int twin : {6, 70, outputs - 1}) {
    std::ranges::copy(layer.weights.row(5), layer.weights.row(twin).begin());
    layer.bias[twin] = layer.bias[5];
  }
  layer.int8 = quantize(layer.weights.values, outputs);
  return layer;
}

TEST_P(OpsTest, TopTokens) {
  static const Layer real = exact_head(25055, 512);
  static const Layer small = exact_head(301, 128);
  const std::pair<const Layer*, int> cases[] = {{&real, 7}, {&small, 1}, {&small, 1031}};
  for (const auto& test : cases) {
    const Layer& layer = *test.first;
    const int rows = test.second;
    for (const Arithmetic arithmetic : {Arithmetic::kInt8, Arithmetic::kFloat}) {
      compare(concat(rows, " rows, ", name_of(arithmetic)), [&](Rig& rig) {
        const Linear& head = rig.linear(layer, arithmetic);
        Table input = rig.random_steps(rows, head.inputs);
        if (rows > 3) input.at(3, 9) = kNan;
        record_top_tokens(rig, input, head, {}, TopTokens::kCapacity);
        record_top_tokens(rig, input, head, {}, 1);
        // Leaves out blank, whose logit is still reported, and whole tiles.
        std::vector<uint8_t> allowed(head.outputs);
        for (int id = 0; id < head.outputs; ++id) {
          allowed[id] = id % 3 != 0 && id / 128 % 4 != 1 ? 1 + id % 255 : 0;
        }
        record_top_tokens(rig, input, head, allowed, 3);
      });
    }
  }
}

TEST_P(OpsTest, TopTokensIgnoresPaddingWhenAllLogitsAreNegative) {
  compare("", [](Rig& rig) {
    Layer layer = exact_head(301, 128);
    for (float& value : layer.bias) value -= 20;
    for (const Arithmetic arithmetic : {Arithmetic::kInt8, Arithmetic::kFloat}) {
      record_top_tokens(rig, rig.random_steps(5, 128), rig.linear(layer, arithmetic), {}, 2);
    }
  });
}

}  // namespace
}  // namespace harken
