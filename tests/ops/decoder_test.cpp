// The operations of Whisper's decoder.
#include <algorithm>
#include <vector>

#include "backends/decoder_ops.h"
#include "base/error.h"
#include "ops/backends.h"

namespace harken {
namespace {

constexpr DecoderRow kIdleRow = {.token = 1 << 30, .position = DecoderRow::kIdle};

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
      const std::vector<DecoderRow> rows = {{.token = 0, .position = 0},
                                            kIdleRow,
                                            {.token = 1000, .position = 447},
                                            {.token = 17, .position = 3},
                                            {.token = 531, .position = 4}};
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
      const size_t bytes = rig.ops.decoder().sound_cache_bytes(test.capacity, test.width);
      EXPECT_EQ(bytes % 256, 0);
      const CacheSection sections[] = {{0, test.capacity}, {bytes, test.capacity}};
      const DecoderRow first = {.sound = rig.poisoned(2 * bytes), .position = 0};
      const DecoderRow second = {.sound = rig.poisoned(2 * bytes), .position = 9};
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
          rig.record(concat(q.rows, " rows at offset ", section.offset), out, kRough);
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
      for (DecoderRow& row : next) row.text = rig.poisoned(2 * bytes);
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

TEST_P(OpsTest, CausalAttentionOfBranchingBeams) {
  // Past a block of keys, and at both an odd and an even position.
  for (const int prompt : {2, 261}) {
    compare(concat("after ", prompt), [&](Rig& rig) {
      const size_t bytes = rig.ops.decoder().cache_bytes(448, 128);
      const CacheSection section = {bytes, 448};
      const auto step = [&](const std::vector<DecoderRow>& rows) {
        const auto [q, k, v] = split_columns<3>(operands_for(rig, rows, 3 * 128));
        const Matrix out = rig.output(q.rows, 128, rig.operand);
        rig.ops.decoder().causal_attention(out, q, k, v, rig.array(rows), section);
        rig.record(concat("position ", rows.back().position), out, kHalf);
      };
      std::vector<DecoderRow> beams(3);
      for (DecoderRow& row : beams) row.text = rig.poisoned(2 * bytes);
      std::vector<DecoderRow> rows(prompt, beams[0]);
      for (int i = 0; i < prompt; ++i) rows[i].position = i;
      step(rows);
      int position = prompt;
      for (const auto parents : {std::array{0, 0, 0}, {0, 1, 2}, {2, 1, 2}, {0, 0, 2}, {0, 1, 2}}) {
        for (int i = 0; i < 3; ++i) {
          beams[i].position = position;
          beams[i].source = parents[i] == i ? nullptr : beams[parents[i]].text;
        }
        step(beams);
        ++position;
      }
    });
  }
}

TEST_P(OpsTest, CrossWeights) {
  compare("three lengths", [&](Rig& rig) {
    const size_t bytes = rig.ops.decoder().sound_cache_bytes(1500, 256);
    const CacheSection section = {bytes, 1500};
    const std::vector<DecoderRow> windows = {{.sound = rig.poisoned(2 * bytes)},
                                             {.sound = rig.poisoned(2 * bytes)}};
    const Matrix keys = rig.operands(rig.random(3000, 256));
    rig.ops.decoder().fill_cache(rig.array(windows), section, keys, keys);
    std::vector<DecoderRow> rows(30, windows[1]);
    std::vector<int32_t> lengths(30, 1500);
    rows[0] = rows[1] = windows[0];
    lengths[0] = 1;
    lengths[1] = lengths[2] = 333;
    const Matrix out = rig.output(30, 1500);
    rig.ops.decoder().cross_weights(out, operands_for(rig, rows, 256), rig.array(rows), section, 2,
                                    rig.array(lengths));
    rig.record("out", out, kRough);
  });
}

TEST_P(OpsTest, AddAlignment) {
  compare("five lengths", [&](Rig& rig) {
    const Sequences sequences({37, 4, 9, 5, 6});
    const int columns[] = {301, 1, 3, 4, 27};
    std::vector<int32_t> lengths(sequences.rows);
    for (size_t i = 0; i < sequences.spans.size(); ++i) {
      std::fill_n(&lengths[sequences.spans[i].start], sequences.spans[i].length, columns[i]);
    }
    const Matrix out = rig.output(sequences.rows, 301);
    for (const bool accumulate : {false, true}) {
      Table weights = rig.random(sequences.rows, 301, 0.01F);
      for (int r = 0; r < weights.rows; ++r) {
        weights.at(r, 2) = 0;  // no variance
        std::ranges::fill(weights.row(r).subspan(lengths[r]), kNan);
      }
      rig.ops.decoder().add_alignment(out, rig.matrix(weights), rig.batch(sequences),
                                      rig.array(lengths), accumulate);
      rig.record(accumulate ? "added" : "written", out, kSingle);
    }
  });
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

TokenRules make_rules(Rig& rig, int with_times) {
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
  return rules;
}

TEST_P(OpsTest, ChooseTokens) {
  constexpr int kRows = 9;
  for (const int with_times : {1, 0}) {
    compare(concat("with_times ", with_times), [&](Rig& rig) {
      const TokenRules rules = make_rules(rig, with_times);
      std::vector<Hypothesis> start(kRows, {.limit = 16, .may_end = 1});
      start[1].limit = 5;
      start[2].may_end = 0;
      start[3] = {.limit = 16, .may_end = 1, .temperature = 0.4F, .seed = 7};
      start[4] = {.limit = 16, .may_end = 0, .temperature = 1, .seed = 8};
      std::vector<DecoderRow> start_rows(kRows, {.token = 0, .position = 2});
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

// Every third token opens a match, which the tokens 3 and 1200 finish.
HotwordSteps make_hotwords(Rig& rig, int vocabulary) {
  std::vector<HotwordToken> tokens(vocabulary);
  for (int id = 0; id < vocabulary; id += 3) tokens[id] = {{1, 1.5F}, {1, 1.5F}, 1};
  return {rig.array(std::vector<HotwordState>{{0, 0, 1, 0, 0}, {0, 2, 0, -1.5F, -1.5F}}),
          rig.array(std::vector<HotwordEdge>{{3, {0, 9}}, {1200, {0, 11}}}), rig.array(tokens)};
}

TEST_P(OpsTest, SearchTokens) {
  constexpr int kSearches = 5;
  for (const auto& [beams, with_times] : {std::pair(1, 0), {3, 1}, {Search::kMostBeams, 0}}) {
    compare(concat(beams, " beams"), [&, beams = beams, with_times = with_times](Rig& rig) {
      const TokenRules rules = make_rules(rig, with_times);
      const int count = kSearches * beams;
      auto* const caches = static_cast<std::byte*>(rig.poisoned(count));
      std::vector<Search> start(kSearches);
      std::vector<DecoderRow> start_rows(count, kIdleRow);
      for (int r = 0; r < count; ++r) {
        const bool runs = r % beams == 0 && r / beams != 3;
        start[r / beams].beams[r % beams] = {
            .limit = r / beams == 2 ? 5 : 16,
            .may_end = 1,
            .temperature = beams == 1 && r == 1 ? 0.6F : 0,
            .status = runs ? Hypothesis::kRunning : Hypothesis::kVacant};
        start_rows[r].text = caches + r;
        if (runs) start_rows[r].position = 2;
      }
      start[1].hotwords = make_hotwords(rig, rules.vocabulary);
      Search* searches = rig.array(start);
      DecoderRow* rows = rig.array(start_rows);

      const Matrix device_logits = rig.output(count, rules.vocabulary);
      for (int step = 0; step < 8; ++step) {
        Table logits = rig.random(count, rules.vocabulary, 3);
        for (int r = 0; r < count; ++r) {
          for (float& value : logits.row(r).last(1501)) value -= (step + r) % 3 == 0 ? 0 : 5;
          logits.at(r, 2) = 50;  // banned
          if (r < beams && step >= 4 + r % 2) logits.at(r, rules.end) = 14;
          if (r / beams == 2) logits.at(r, 700) = logits.at(r, 35) = 20;  // a tie
          if (r / beams == 4 && step == 3) logits.at(r, rules.end) = kNan;
        }
        rig.overwrite(device_logits, logits);
        rig.ops.decoder().search_tokens(searches, rows, beams, device_logits, rules);

        const std::vector<Search> now = rig.read(searches, kSearches);
        const std::vector<DecoderRow> rows_now = rig.read(rows, count);
        Table links(count, 4);
        for (int r = 0; r < count; ++r) {
          const Hypothesis& hypothesis = now[r / beams].beams[r % beams];
          const auto* source = static_cast<std::byte*>(rows_now[r].source);
          const ptrdiff_t values[] = {source != nullptr ? source - caches : -1, hypothesis.parent,
                                      std::lround(2 * hypothesis.bonus), now[r / beams].closed};
          std::ranges::copy(values, &links.at(r, 0));
        }
        const std::string label = concat("step ", step);
        rig.record(label + ": source, parent, bonus, closed", links, kIdentical);
        for (int i = 0; i < kSearches; ++i) {
          record_choices(rig, label, searches[i].beams, rows + i * beams, beams);
          record_choices(rig, label + ", the best", &searches[i].best, rows + i * beams, 1);
        }
      }
      const std::vector<Search> ended = rig.read(searches, kSearches);
      EXPECT_EQ(ended[0].best.status, Hypothesis::kEnded);
      EXPECT_EQ(ended[2].best.status, Hypothesis::kFull);
      EXPECT_EQ(ended[4].best.status, Hypothesis::kNonFinite);
    });
  }
}

}  // namespace
}  // namespace harken
