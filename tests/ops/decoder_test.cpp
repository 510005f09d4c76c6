// The operations of Whisper's decoder.
#include <algorithm>
#include <vector>

#include "backends/decoder_ops.h"
#include "base/error.h"
#include "ops/backends.h"

namespace harken {
namespace {

constexpr DecoderRow kIdleRow = {nullptr, 1 << 30, DecoderRow::kIdle};

// Operands for `rows`, with NaN in the idle ones.
Matrix operands_for(Rig& rig, const std::vector<DecoderRow>& rows, int columns) {
  Table table = rig.random(static_cast<int>(rows.size()), columns);
  for (int r = 0; r < table.rows; ++r) {
    if (rows[r].position == DecoderRow::kIdle) std::ranges::fill(table.row(r), kNan);
  }
  return rig.operands(table);
}

TEST_P(OpsTest, EmbedTokens) {
  for (const Arithmetic arithmetic : {Arithmetic::kInt8, Arithmetic::kFloat}) {
    compare(name_of(arithmetic), [&](Rig& rig) {
      const std::vector<DecoderRow> rows = {
          {nullptr, 0, 0}, kIdleRow, {nullptr, 1000, 447}, {nullptr, 17, 3}, {nullptr, 531, 4}};
      const Matrix out = rig.output(5, 384);
      rig.ops.decoder().embed_tokens(out, rig.linear(seeded_layer(1001, 384), arithmetic, false),
                                     rig.matrix(rig.random(448, 384, 0.05F)), rig.array(rows));
      // A weight that was rounded to bf16 may be three times the row's RMS.
      rig.record("out", out, arithmetic == Arithmetic::kInt8 ? kSingle : kHalf);
    });
  }
}

TEST_P(OpsTest, CrossAttention) {
  struct Case {
    int capacity, width;
    float value_deviation;
  };
  for (const Case test : {Case{1500, 384, 1}, {37, 1280, 1e6F}, {1, 128, 1}}) {
    compare(concat(test.capacity, " keys of ", test.width), [&](Rig& rig) {
      const size_t bytes = rig.ops.decoder().cache_bytes(test.capacity, test.width);
      EXPECT_EQ(bytes % 256, 0);
      const CacheSection sections[] = {{0, test.capacity}, {bytes, test.capacity}};
      const DecoderRow first = {rig.poisoned(2 * bytes), 0, 0};
      const DecoderRow second = {rig.poisoned(2 * bytes), 0, 9};
      for (const CacheSection section : sections) {
        const int count = 2 * test.capacity;
        const Matrix k = rig.operands(rig.random(count, test.width, 2));
        const Matrix v = rig.operands(rig.random(count, test.width, test.value_deviation));
        rig.ops.decoder().fill_cache(rig.array(std::vector{first, second}), section, k, v);
      }
      std::vector<DecoderRow> many(19, second);
      many[0] = many[1] = many[18] = first;
      many[2] = many[9] = kIdleRow;
      for (const std::vector<DecoderRow>& rows : {std::vector{second}, many}) {
        for (const CacheSection section : sections) {
          const Matrix q = operands_for(rig, rows, test.width);
          const Matrix out = rig.output(q.rows, test.width, rig.operand);
          rig.ops.decoder().cross_attention(out, q, rig.array(rows), section);
          rig.record(concat(q.rows, " rows at offset ", section.offset), out, kHalf);
        }
      }
    });
  }
}

TEST_P(OpsTest, CausalAttention) {
  // How many rows each of three hypotheses brings to each call: prompts, then steps. The third
  // joins late, and the second fills its cache.
  constexpr int kCalls[][3] = {{4, 229, 0}, {1, 1, 0}, {1, 1, 1}, {0, 216, 17}, {0, 1, 0}};
  for (const int width : {128, 384}) {
    compare(concat("width ", width), [&](Rig& rig) {
      const size_t bytes = rig.ops.decoder().cache_bytes(448, width);
      std::vector<DecoderRow> next(3);
      for (DecoderRow& row : next) row.cache = rig.poisoned(2 * bytes);
      for (const auto& counts : kCalls) {
        std::vector<DecoderRow> rows;
        for (int i = 0; i < 3; ++i) {
          if (counts[i] == 0) rows.push_back(kIdleRow);
          for (int j = 0; j < counts[i]; ++j, ++next[i].position) rows.push_back(next[i]);
        }
        for (const CacheSection section : {CacheSection{0, 448}, {bytes, 448}}) {
          const auto [q, k, v] = split_columns<3>(operands_for(rig, rows, 3 * width));
          const Matrix out = rig.output(q.rows, width, rig.operand);
          rig.ops.decoder().causal_attention(out, q, k, v, rig.array(rows), section);
          rig.record(concat("up to position ", next[1].position), out, kHalf);
        }
      }
    });
  }
}

void record_choices(Rig& rig, const std::string& label, const Hypothesis* device_hypotheses,
                    const DecoderRow* device_rows, int count) {
  constexpr int kShown = 16;
  const std::vector<Hypothesis> hypotheses = rig.read(device_hypotheses, count);
  const std::vector<DecoderRow> rows = rig.read(device_rows, count);
  Table ids(count, 5 + kShown);
  Table scores(count, 2 + kShown);
  for (int r = 0; r < count; ++r) {
    const Hypothesis& hypothesis = hypotheses[r];
    const int32_t token = rows[r].position == DecoderRow::kIdle ? 0 : rows[r].token;
    const int32_t state[] = {hypothesis.status, hypothesis.count, hypothesis.latest_time, token,
                             rows[r].position};
    std::copy_n(hypothesis.tokens, kShown, std::copy_n(state, 5, &ids.at(r, 0)));
    scores.at(r, 0) = 10;  // a score near zero is a difference of logits of this size
    if (hypothesis.status != Hypothesis::kNonFinite) scores.at(r, 1) = hypothesis.log_probability;
    std::copy_n(hypothesis.log_probabilities, kShown, &scores.at(r, 2));
  }
  rig.record(label + ": status, count, latest time, token, position, tokens", ids, kIdentical);
  rig.record(label + ": scores", scores, kSingle);
}

TEST_P(OpsTest, ChooseTokens) {
  constexpr int kRows = 9;
  for (const int with_times : {1, 0}) {
    compare(concat("with_times ", with_times), [&](Rig& rig) {
      TokenRules rules = {nullptr, with_times != 0 ? 51865 : 3001, 0, 0, with_times};
      rules.first_time = rules.vocabulary - 1501;
      rules.end = rules.first_time - 107;
      std::vector<uint8_t> bans(rules.vocabulary);
      for (int id = 0; id < rules.first_time; ++id) {
        if (id % 5 == 1) bans[id] = TokenRules::kNotFirst;
        if (id % 7 == 2 || id > rules.end) bans[id] = TokenRules::kNever;
      }
      bans[rules.end] = TokenRules::kNotFirst;
      rules.bans = rig.array(bans);

      std::vector<Hypothesis> start(kRows, {.limit = 16, .may_end = 1});
      start[1].limit = 5;
      start[2].may_end = 0;
      start[3] = {.limit = 16, .may_end = 1, .temperature = 0.4F, .seed = 7};
      start[4] = {.limit = 16, .may_end = 0, .temperature = 1, .seed = 8};
      std::vector<DecoderRow> start_rows(kRows, {nullptr, 0, 2});
      start_rows[5] = kIdleRow;
      Hypothesis* hypotheses = rig.array(start);
      DecoderRow* rows = rig.array(start_rows);

      const Matrix device_logits = rig.output(kRows, rules.vocabulary);
      for (int step = 0; step < 12; ++step) {
        Table logits = rig.random(kRows, rules.vocabulary, 3);
        for (int r = 0; r < kRows; ++r) {
          // Text wins some steps and the times' summed probability others.
          const float lift = (step + r) % 3 == 0 ? 0 : -7;
          for (float& value : logits.row(r).last(1501)) value += lift;
          logits.at(r, 2) = 50;  // banned
        }
        if (step >= 6) logits.at(0, rules.end) = logits.at(2, rules.end) = 30;
        std::ranges::fill(logits.row(5), kNan);
        if (step == 4) logits.at(6, rules.end) = kNan;
        logits.at(7, 700) = logits.at(7, 35) = logits.at(7, 1050) = 20;  // a tie
        logits.at(8, 9) = kNan;                                          // banned
        rig.overwrite(device_logits, logits);
        rig.ops.decoder().choose_tokens(hypotheses, rows, device_logits, rules);
        record_choices(rig, concat("step ", step), hypotheses, rows, kRows);
      }
    });
  }
}

}  // namespace
}  // namespace harken
