// From samples to a network's input.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "base/error.h"
#include "ops/backends.h"

namespace harken {
namespace {

// Shaped like the real banks: overlapping triangles that widen with frequency.
FilterBankSpec filter_bank(int dft_size, int mels) {
  const bool kaldi = dft_size == 512;
  FilterBankSpec spec = {kaldi, kaldi ? 0.97F : 0, {}, dft_size, mels, {}, 1e-10F};
  for (int i = 0; i < FilterBankSpec::kFrame; ++i) {
    const double angle = 2 * std::numbers::pi * i / FilterBankSpec::kFrame;
    spec.window.push_back(static_cast<float>(0.54 - 0.46 * std::cos(angle)));
  }
  const int bins = dft_size / 2 + 1;
  Table filters(mels, bins);
  for (int mel = 0; mel < mels; ++mel) {
    if (mel == 3) continue;  // a filter may fall between two bins
    const double place = static_cast<double>(mel) / (mels - 1);
    const double centre = (bins - 1) * (0.3 * place + 0.7 * place * place);
    for (int bin = 0; bin < bins; ++bin) {
      const double weight = 1 - std::abs(bin - centre) / (2.5 + 6 * place);
      filters.at(mel, bin) = static_cast<float>(std::max(weight, 0.0));
    }
  }
  spec.filters = filters.values;
  return spec;
}

TEST_P(OpsTest, LogMel) {
  // Pre-emphasis leaves the lowest bins a thousandth of the highest, whose rounding they share.
  constexpr Tolerance kSpectrum = {2e-4F, 2e-4F};
  for (const auto& [dft_size, mels] : {std::pair(512, 80), {400, 80}, {400, 128}}) {
    const FilterBankSpec spec = filter_bank(dft_size, mels);
    compare(concat(mels, " mels of ", dft_size), [&](Rig& rig) {
      // The last two clips end before their frames do.
      const Sequences frames({1, 17, 0, 298, 40, 3});
      const Sequences clips({400, 400 + 16 * 160 + 7, 55, 48000, 1234, 0});
      Table samples = rig.random(clips.rows, 1, spec.remove_mean ? 3000 : 0.01F);
      for (float& value : samples.values) value += spec.remove_mean ? 500 : 0;
      const auto bank = rig.ops.load_filter_bank(spec);
      const Matrix out = rig.output(frames.rows, spec.mels);
      rig.ops.log_mel(out, rig.batch(frames), rig.array(clips.with_nan_gaps(samples).values),
                      rig.array(clips.spans), *bank);
      rig.record("out", out, kSpectrum);
    });
  }
}

TEST_P(OpsTest, LimitRange) {
  for (const int columns : {80, 128}) {
    compare(concat(columns, " columns"), [&](Rig& rig) {
      const Sequences sequences({3000, 1, 0, 77});
      Table table = rig.random(sequences.rows, columns, 5);
      for (float& value : table.values) value -= 30;
      table.at(sequences.spans[0].start + 2999, columns - 1) = -11;
      table.at(0, 0) = 100;  // in no sequence
      const Matrix x = rig.matrix(table);
      rig.ops.limit_range(x, rig.batch(sequences), 18.4F, 0.11F, 1);
      rig.record("x", x, kSingle);
    });
  }
}

TEST_P(OpsTest, StackFrames) {
  struct Case {
    Stacking stacking;
    int columns;
    bool normalised;
  };
  const Case cases[] = {{{7, 6, 3, true}, 80, true},
                        {{5, 1, 2, true}, 80, true},
                        {{3, 1, 1, false}, 128, false},
                        {{3, 2, 1, false}, 384, false},
                        {{1, 1, 0, false}, 35, false}};
  for (const Case& test : cases) {
    compare(concat(test.stacking.width, " frames of ", test.columns), [&](Rig& rig) {
      const std::vector<int> lengths = {1, 2, 0, 13, 300};
      std::vector<int> row_counts = lengths;
      for (int& count : row_counts) count = ceil_div(count, test.stacking.step);
      const Sequences frames(lengths);
      const Sequences rows(row_counts);
      const int columns = test.stacking.width * test.columns;
      Stacking stacking = test.stacking;
      if (test.normalised) {
        stacking.shift = rig.array(rig.random(1, columns).values);
        stacking.scale = rig.array(rig.random(1, columns).values);
      }
      const Type type = test.columns == 384 ? rig.operand : Type::kF32;
      const Matrix in =
          rig.matrix(frames.with_nan_gaps(rounded(rig.random(frames.rows, test.columns))), type);
      const Matrix out = rig.output(rows.rows, columns, type);
      rig.ops.stack_frames(out, rig.batch(rows), in, rig.array(frames.spans), stacking);
      rig.record("out", out, test.normalised ? kSingle : kIdentical);
    });
  }
}

TEST_P(OpsTest, GatherRows) {
  for (const int columns : {560, 384, 35}) {
    compare(concat(columns, " columns"), [&](Rig& rig) {
      std::vector<int32_t> indices(301);
      for (int i = 0; i < 301; ++i) indices[i] = i * 7 % 19 - 3;
      const Matrix table =
          rig.matrix(rounded(rig.random(16, columns)), columns == 384 ? rig.operand : Type::kF32);
      const Matrix out = rig.output(301, columns);
      rig.ops.gather_rows(out, table, rig.array(indices), false);
      rig.record("stored", out, kIdentical);
      const Matrix sum = rig.matrix(rig.random(301, columns));
      rig.ops.gather_rows(sum, table, rig.array(indices), true);
      rig.record("added", sum, kIdentical);
    });
  }
}

}  // namespace
}  // namespace harken
