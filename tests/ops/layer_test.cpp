// What holds across operations: memory, replay, and independence from batch and threads.
#include <algorithm>
#include <numeric>
#include <vector>

#include "backends/decoder_ops.h"
#include "base/error.h"
#include "ops/backends.h"

namespace harken {
namespace {

constexpr int kWidth = 256;

// A SAN-M layer and a decoder's attention, with buffers for `rows` rows.
class Network {
 public:
  Network(Rig& rig, Arithmetic arithmetic, int rows)
      : ops_(rig.ops),
        norm_(rig.norm(kWidth)),
        memory_(rig.memory(11, 5, kWidth)),
        qkv_(rig.linear(seeded_layer(3 * kWidth, kWidth), arithmetic)),
        out_(rig.linear(seeded_layer(kWidth, kWidth), arithmetic)),
        up_(rig.linear(seeded_layer(1024, kWidth), arithmetic)),
        down_(rig.linear(seeded_layer(kWidth, 1024), arithmetic)),
        projected_(rig.output(rows, 3 * kWidth, rig.operand)),
        context_(rig.output(rows, kWidth, rig.operand)),
        hidden_(rig.output(rows, 1024, rig.operand)) {}

  void encode(Matrix x, const Batch& batch, int heads) const {
    ops_.norm_linear(projected_, x, norm_, qkv_, {});
    const auto [q, k, v] = split_columns<3>(projected_);
    ops_.attention_and_fsmn(context_, x, q, k, v, heads, memory_, batch, true);
    ops_.linear(x, context_, out_, {.accumulate = true});
    ops_.feed_forward(x, hidden_, norm_, up_, Activation::kGelu, down_);
  }

  void decode(Matrix x, const DecoderRow* rows, CacheSection self, CacheSection cross) const {
    ops_.norm_linear(projected_, x, norm_, qkv_, {});
    const auto [q, k, v] = split_columns<3>(projected_);
    ops_.decoder().causal_attention(context_, q, k, v, rows, self);
    ops_.linear(x, context_, out_, {.accumulate = true});
    ops_.decoder().cross_attention(context_, q, rows, cross);
    ops_.linear(x, context_, out_, {.accumulate = true});
  }

  const Linear& head() const { return up_; }

 private:
  Ops& ops_;
  Norm norm_;
  Memory memory_;
  const Linear& qkv_;
  const Linear& out_;
  const Linear& up_;
  const Linear& down_;
  Matrix projected_;
  Matrix context_;
  Matrix hidden_;
};

Table rows_of(Table table, Span span) {
  Table part(span.length, table.columns);
  std::copy_n(&table.at(span.start, 0), part.values.size(), part.values.begin());
  return part;
}

// Records the result for sequence `chosen`, whose input does not depend on the others.
std::vector<Record> encode_among(Ops& ops, Arithmetic arithmetic, const std::vector<int>& lengths,
                                 int chosen) {
  Rig rig(ops);
  const Sequences sequences(lengths);
  const Span span = sequences.spans[chosen];
  const Network network(rig, arithmetic, sequences.rows);
  const Table own = rig.random(span.length, kWidth);
  Table input = sequences.with_nan_gaps(rig.random(sequences.rows, kWidth, 5));
  std::ranges::copy(own.values, &input.at(span.start, 0));
  const Matrix x = rig.matrix(input);
  for (const int heads : {2, 4}) network.encode(x, rig.batch(sequences), heads);
  rig.record("x", rows_of(rig.read(x), span), kIdentical);

  auto* top = static_cast<TopTokens*>(rig.poisoned(sequences.rows * sizeof(TopTokens)));
  ops.top_tokens(top, x, network.head(), nullptr, 1);
  Table sums(span.length, 1);
  std::ranges::transform(rig.read(top + span.start, span.length), sums.values.begin(),
                         &TopTokens::log_sum_exp);
  rig.record("log-sum-exp", sums, kIdentical);
  return rig.records();
}

// Records three steps of the last of `count` hypotheses.
std::vector<Record> decode_among(Ops& ops, Arithmetic arithmetic, int count) {
  Rig rig(ops);
  const Network network(rig, arithmetic, count);
  const CacheSection self = {0, 8};
  const CacheSection cross = {ops.decoder().cache_bytes(self.capacity, kWidth), 300};
  const Matrix keys = rig.operands(rig.random(cross.capacity, kWidth));
  const Table own = rig.random(1, kWidth);
  std::vector<DecoderRow> rows(count);
  for (DecoderRow& row : rows) {
    row.sound = row.text =
        rig.poisoned(cross.offset + ops.decoder().sound_cache_bytes(cross.capacity, kWidth));
    ops.decoder().fill_cache(rig.array(std::vector{row}), cross, keys, keys);
  }
  Table input = rig.random(count, kWidth);
  std::ranges::copy(own.values, &input.at(count - 1, 0));
  const Matrix x = rig.matrix(input);
  for (int step = 0; step < 3; ++step) {
    for (DecoderRow& row : rows) row.position = step;
    network.decode(x, rig.array(rows), self, cross);
  }
  rig.record("x", rows_of(rig.read(x), {count - 1, 1}), kIdentical);
  return rig.records();
}

TEST_P(OpsTest, RowsDoNotDependOnTheirBatch) {
  for (const Arithmetic arithmetic : {Arithmetic::kInt8, Arithmetic::kFloat}) {
    for (const int length : {1, 54, 171}) {
      SCOPED_TRACE(concat(name_of(arithmetic), ", ", length, " rows"));
      const std::vector<Record> alone = encode_among(ops(), arithmetic, {length}, 0);
      expect_close(encode_among(ops(), arithmetic, {3, length}, 1), alone, &Tolerance::exact);
      expect_close(encode_among(ops(), arithmetic, {504, 333, length, 0, 504, 504, 200}, 2), alone,
                   &Tolerance::exact);
    }
    for (const int count : {3, 40}) {
      SCOPED_TRACE(concat(name_of(arithmetic), ", ", count, " hypotheses"));
      expect_close(decode_among(ops(), arithmetic, count), decode_among(ops(), arithmetic, 1),
                   &Tolerance::exact);
    }
  }
}

TEST_P(OpsTest, RowsDoNotDependOnTheThreadCount) {
  for (const int threads : {1, 5}) {
    // A GPU has no thread count, so there this shows that a second run gives the same bits.
    const std::unique_ptr<Ops> opened = GetParam().is_cuda() ? nullptr : GetParam().open(threads);
    Ops& other = opened ? *opened : ops();
    for (const Arithmetic arithmetic : {Arithmetic::kInt8, Arithmetic::kFloat}) {
      SCOPED_TRACE(concat(name_of(arithmetic), ", ", threads, " threads"));
      expect_close(encode_among(other, arithmetic, {9, 300}, 1),
                   encode_among(ops(), arithmetic, {9, 300}, 1), &Tolerance::exact);
      expect_close(decode_among(other, arithmetic, 2), decode_among(ops(), arithmetic, 2),
                   &Tolerance::exact);
    }
  }
}

TEST_P(OpsTest, ReplayReadsTheDeviceDataOfEachCall) {
  constexpr int kRows = 96;
  const auto run = [&](bool replayed) {
    Rig rig(ops());
    const Network network(rig, Arithmetic::kInt8, kRows);
    const Matrix x = rig.output(kRows, kWidth);
    Span* spans = rig.array(std::vector<Span>(2));
    for (int call = 0; call < 8; ++call) {
      const Sequences sequences({80 - 11 * call, 3 * call});
      ops().upload(spans, std::as_bytes(std::span(sequences.spans)));
      rig.overwrite(x, rig.random(kRows, kWidth));
      const int heads = call % 2 == 0 ? 2 : 4;  // two keys take turns
      const auto work = [&] { network.encode(x, {spans, 2, kRows}, heads); };
      if (replayed) {
        ops().replay({&network, {heads}}, work);
      } else {
        work();
      }
      for (const Span span : sequences.spans) {
        rig.record(concat("call ", call), rows_of(rig.read(x), span), kIdentical);
      }
    }
    return rig.records();
  };
  const std::vector<Record> plain = run(false);
  expect_close(run(true), plain, &Tolerance::exact);
  // The same keys now name other buffers.
  expect_close(run(true), plain, &Tolerance::exact);
}

TEST_P(OpsTest, MemoryIsAlignedAndKeepsWhatWasUploaded) {
  EXPECT_GT(ops().free_memory(), 0);
  EXPECT_GT(ops().traits().operations_per_second, 0);
  EXPECT_FALSE(ops().traits().name.empty());
  Rig rig(ops());
  for (const size_t count : {1, 1001, 5'000'000}) {
    std::vector<int32_t> values(count);
    std::iota(values.begin(), values.end(), 1);
    const int32_t* data = rig.array(values);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(data) % 256, 0);
    EXPECT_TRUE(rig.read(data, count) == values) << count << " values";
  }
}

}  // namespace
}  // namespace harken
