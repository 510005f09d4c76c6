// The operations that mix the rows of a sequence.
#include <vector>

#include "base/error.h"
#include "ops/backends.h"

namespace harken {
namespace {

struct AttentionCase {
  int heads;
  int head_width;
  std::vector<int> lengths;
  float key_deviation = 1;
  float value_deviation = 1;

  int width() const { return heads * head_width; }
  std::string name() const {
    return concat(heads, " heads of ", head_width, ", lengths ", testing::PrintToString(lengths),
                  ", deviations ", key_deviation, " and ", value_deviation);
  }

  Table qkv(Rig& rig, const Sequences& sequences) const {
    Table table = rig.random(sequences.rows, 3 * width());
    for (int row = 0; row < table.rows; ++row) {
      for (int i = 0; i < width(); ++i) {
        table.at(row, width() + i) *= key_deviation;
        table.at(row, 2 * width() + i) *= value_deviation;
      }
    }
    return sequences.with_nan_gaps(table);
  }
};

TEST_P(OpsTest, Attention) {
  const AttentionCase cases[] = {{4, 128, {1}},
                                 {4, 128, {54}},
                                 {4, 128, {17, 0, 1, 65, 129, 2, 0, 64}},
                                 {1, 128, {504, 33}},
                                 {6, 64, {31, 0, 130, 1}},
                                 {1, 64, {1500}},
                                 {20, 64, {9}},
                                 {2, 128, {97, 5}, 1, 1e6F},
                                 {2, 64, {200}, 3, 1e-6F},
                                 {2, 64, std::vector<int>(70, 37)}};
  for (const AttentionCase& test : cases) {
    compare(test.name(), [&](Rig& rig) {
      const Sequences sequences(test.lengths);
      const auto [q, k, v] = split_columns<3>(rig.operands(test.qkv(rig, sequences)));
      const Matrix out = rig.output(sequences.rows, test.width(), rig.operand);
      Batch batch = rig.batch(sequences);
      if (batch.count > 2) batch.longest += 40;  // only a bound
      rig.ops.attention(out, q, k, v, test.heads, batch);
      rig.record("out", out, kHalf);
    });
  }
}

TEST_P(OpsTest, RoughAttention) {
  const AttentionCase cases[] = {{1, 64, {1500}},
                                 {6, 64, {31, 0, 257, 1, 256}},
                                 {2, 64, {97, 5}, 1, 1e6F},
                                 {2, 64, {530}, 2, 1e-6F}};
  for (const AttentionCase& test : cases) {
    compare(test.name(), [&](Rig& rig) {
      const Sequences sequences(test.lengths);
      const auto [q, k, v] = split_columns<3>(rig.operands(test.qkv(rig, sequences)));
      const Matrix out = rig.output(sequences.rows, test.width(), rig.operand);
      rig.ops.rough_attention(out, q, k, v, test.heads, rig.batch(sequences));
      rig.record("out", out, kRough);
    });
  }
}

TEST_P(OpsTest, RoughAttentionKeepsTheFaintWeightsBesideASharpPeak) {
  compare("", [](Rig& rig) {
    // The first key outweighs each other one a thousandfold, but together they outweigh it.
    const Sequences sequences({1500});
    Table k(sequences.rows, 64, 0);
    Table v(sequences.rows, 64, 1);
    std::ranges::fill(k.row(sequences.spans[0].start), 0.875F);
    std::ranges::fill(v.row(sequences.spans[0].start), 0);
    const Matrix out = rig.output(sequences.rows, 64, rig.operand);
    rig.ops.rough_attention(out, rig.operands(Table(sequences.rows, 64, 1)), rig.operands(k),
                            rig.operands(v), 1, rig.batch(sequences));
    rig.record("out", out, kRough);
  });
}

TEST_P(OpsTest, CrossAttention) {
  struct Case {
    AttentionCase keys;
    std::vector<int> queries;
  };
  const Case cases[] = {{{4, 128, {167}}, {41}},
                        {{4, 128, {1, 65, 30, 0, 200, 3}}, {1, 17, 0, 0, 66, 130}},
                        {{2, 64, {129, 7}, 1, 1e6F}, {5, 70}},
                        {{1, 128, std::vector<int>(140, 9)}, std::vector<int>(140, 2)}};
  for (const Case& test : cases) {
    compare(test.keys.name(), [&](Rig& rig) {
      const Sequences keys(test.keys.lengths);
      const Sequences queries(test.queries);
      const auto [unused, k, v] = split_columns<3>(rig.operands(test.keys.qkv(rig, keys)));
      const Matrix q = rig.operands(queries.with_nan_gaps(rig.random(queries.rows, k.columns)));
      const Matrix out = rig.output(queries.rows, k.columns, rig.operand);
      rig.ops.cross_attention(out, q, k, v, test.keys.heads, rig.batch(queries),
                              rig.batch(keys).spans);
      rig.record("out", out, kHalf);
    });
  }
}

TEST_P(OpsTest, MixRows) {
  for (const int columns : {512, 136}) {
    compare(concat(columns, " columns"), [&](Rig& rig) {
      const std::vector<RowMix> mixes = {{0, 1, 0},   {0, 7, 1},   {6, 0, 8},
                                         {6, 2, 8},   {9, 90, 10}, {98, 1, 3},
                                         {50, 3, 97}, {50, 3, 20}, {1, 5, 0}};
      Table in = rig.random(99, columns);
      std::ranges::fill(in.row(8), kNan);  // in no mix
      const Matrix out = rig.output(static_cast<int>(mixes.size()), columns);
      rig.ops.mix_rows(out, rig.matrix(in), rig.array(mixes), rig.array(rig.random(1, 100).values));
      rig.record("out", out, kSingle);
    });
  }
}

TEST_P(OpsTest, AttentionTakesScoresThatWouldOverflowExp) {
  compare("", [](Rig& rig) {
    const Sequences sequences({150});
    // Each query scores about 500 on its own key, and far less on the others.
    const Matrix q = rig.operands(sequences.with_nan_gaps(rig.random(sequences.rows, 128, 8)));
    const Matrix v = rig.operands(sequences.with_nan_gaps(rig.random(sequences.rows, 128)));
    const Matrix out = rig.output(sequences.rows, 128, rig.operand);
    rig.ops.attention(out, q, q, v, 2, rig.batch(sequences));
    rig.record("out", out, kHalf);
  });
}

TEST_P(OpsTest, AttentionKeepsNanWithinItsSequence) {
  compare("", [](Rig& rig) {
    const AttentionCase test = {2, 64, {20, 70, 30, 10}};
    const Sequences sequences(test.lengths);
    Table qkv = test.qkv(rig, sequences);
    qkv.at(sequences.spans[0].start + 3, 5) = kNan;                       // a query
    qkv.at(sequences.spans[1].start + 69, test.width() + 5) = kNan;       // a key
    std::ranges::fill(qkv.row(sequences.spans[2].start).last(64), kNan);  // a head's value
    const auto [q, k, v] = split_columns<3>(rig.operands(qkv));
    const Matrix out = rig.output(sequences.rows, test.width(), rig.operand);
    rig.ops.attention(out, q, k, v, test.heads, rig.batch(sequences));
    rig.record("out", out, kHalf);
    rig.ops.rough_attention(out, q, k, v, test.heads, rig.batch(sequences));
    rig.record("rough", out, kRough);
  });
}

TEST_P(OpsTest, Fsmn) {
  struct Case {
    int width, left, channels;
  };
  for (const Case test : {Case{11, 5, 512}, {20, 19, 128}, {32, 0, 128}, {1, 0, 256}}) {
    compare(concat(test.width, " taps"), [&](Rig& rig) {
      const Sequences sequences({1, 4, 0, 33, 300, 11});
      const Batch batch = rig.batch(sequences);
      const Memory memory = rig.memory(test.width, test.left, test.channels);
      const Table v = sequences.with_nan_gaps(rig.random(sequences.rows, test.channels, 1e5F));
      for (const Matrix in : {rig.matrix(v), rig.operands(v)}) {
        const Matrix out = rig.output(sequences.rows, test.channels);
        rig.ops.fsmn(out, in, memory, batch, false);
        rig.record("stored", out, kSingle);
        const Matrix sum = rig.matrix(rig.random(sequences.rows, test.channels, 1e5F));
        rig.ops.fsmn(sum, in, memory, batch, true);
        rig.record("added", sum, kSingle);
      }
    });
  }
}

TEST_P(OpsTest, AttentionAndFsmn) {
  const AttentionCase cases[] = {{4, 128, {171}, 1, 1e5F}, {4, 128, {5, 0, 66, 1, 130}}};
  for (const AttentionCase& test : cases) {
    compare(test.name(), [&](Rig& rig) {
      const Sequences sequences(test.lengths);
      const auto [q, k, v] = split_columns<3>(rig.operands(test.qkv(rig, sequences)));
      const Memory memory = rig.memory(11, 5, test.width());
      for (const bool accumulate : {false, true}) {
        const Matrix context = rig.output(sequences.rows, test.width(), rig.operand);
        const Matrix x = accumulate ? rig.matrix(rig.random(sequences.rows, test.width()))
                                    : rig.output(sequences.rows, test.width());
        rig.ops.attention_and_fsmn(context, x, q, k, v, test.heads, memory, rig.batch(sequences),
                                   accumulate);
        rig.record("context", context, kHalf);
        rig.record(accumulate ? "x added" : "x stored", x, kSingle);
      }
    });
  }
}

}  // namespace
}  // namespace harken
