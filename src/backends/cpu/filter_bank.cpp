#include "backends/cpu/filter_bank.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace harken::cpu {
namespace {

constexpr int kFrame = FilterBankSpec::kFrame;
constexpr int kHop = FilterBankSpec::kHop;
constexpr int kHalf = kFrame / 2;
constexpr int kFramesPerTask = 24;

// wave(the phase of bin k at j + 1/2 samples from the centre), as [bins, kHalf].
PanelLinear waves(int dft_size, double (*wave)(double)) {
  std::vector<float> period(2 * dft_size);
  for (size_t i = 0; i < period.size(); ++i) {
    period[i] = static_cast<float>(wave(std::numbers::pi * static_cast<double>(i) / dft_size));
  }
  const int bins = dft_size / 2 + 1;
  std::vector<float> weights;
  for (int k = 0; k < bins; ++k) {
    for (int j = 0; j < kHalf; ++j) weights.push_back(period[k * (2 * j + 1) % period.size()]);
  }
  return {weights, bins, {}};
}

}  // namespace

FoldedFilterBank::FoldedFilterBank(const FilterBankSpec& spec)
    : spec_(spec),
      cosines_(waves(spec.dft_size, [](double angle) { return std::cos(angle); })),
      sines_(waves(spec.dft_size, [](double angle) { return std::sin(angle); })),
      filters_(spec.filters, spec.mels, {}) {}

void FoldedFilterBank::log_mel(Machine& machine, Matrix out, const Batch& frames,
                               const float* samples, const Span* clips) const {
  machine.run_sequences(
      frames, kFramesPerTask, [&](int i, int first, int end, Workspace& workspace) {
        const std::span clip(samples + clips[i].start, clips[i].length);
        transform(machine, out.slice_rows(frames.spans[i].start + first, end - first), clip, first,
                  workspace);
      });
}

void FoldedFilterBank::transform(const Machine& machine, Matrix out, std::span<const float> clip,
                                 int first, Workspace& workspace) const {
  const RowKernels& kernels = machine.kernels;
  const Matrix mels = workspace.outputs.matrix(out.rows, spec_.mels);
  const auto start_of = [&](int r) {
    return std::min(clip.size(), static_cast<size_t>(first + r) * kHop);
  };

  if (start_of(0) == clip.size()) {  // most of a short clip's window, for Whisper
    std::fill_n(mels.row<float>(0), mels.rows * mels.stride, 0);
  } else {
    const auto [even, odd] = split_columns<2>(workspace.inputs.matrix(out.rows, kFrame));
    for (int r = 0; r < out.rows; ++r) {
      float frame[kFrame] = {};
      const std::span<const float> rest = clip.subspan(start_of(r));
      std::copy_n(rest.begin(), std::min<size_t>(rest.size(), kFrame), frame);
      kernels.shape_frame(frame, spec_);
      for (int j = 0; j < kHalf; ++j) {
        even.row<float>(r)[j] = frame[kHalf + j] + frame[kHalf - 1 - j];
        odd.row<float>(r)[j] = frame[kHalf + j] - frame[kHalf - 1 - j];
      }
    }
    const int bins = cosines_.outputs;
    const Matrix real = workspace.sums.matrix(out.rows, bins);
    const Matrix imaginary = workspace.row.matrix(out.rows, bins);
    multiply(machine.isa.multiply_f32, real, even, cosines_.panels);
    multiply(machine.isa.multiply_f32, imaginary, odd, sines_.panels);
    for (int r = 0; r < out.rows; ++r) {
      kernels.power(real.row<float>(r), imaginary.row<float>(r), round_up(bins, kPanel));
    }
    multiply(machine.isa.multiply_f32, mels, real, filters_.panels);
  }
  for (int r = 0; r < out.rows; ++r) {
    kernels.floored_log(out.row<float>(r), mels.row<float>(r), spec_.mels, spec_.floor);
  }
}

}  // namespace harken::cpu
