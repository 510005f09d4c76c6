#include "backends/cpu/row_kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "backends/cpu/products/product.h"

// Only the targets that instruction_sets.cpp asks for, and nothing that needs Highway's library.
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSSE3 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
#define HWY_DISABLE_PCLMUL_AES
#define HWY_IS_DEBUG_BUILD 0
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/row_kernels.cpp"
#include <hwy/foreach_target.h>  // must come before the other headers of Highway

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "backends/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace harken::cpu::HWY_NAMESPACE {
namespace {

// Lower powers of two count for nothing, and would lead to slow subnormal products.
constexpr float kLeastExponent = -64;
constexpr float kLeastPeak = 1e-34F;  // that rounding may divide by

void normalise(Matrix out, Matrix in, const Norm& norm) {
  // Each stage goes over a few rows, so that their long chains of scalar steps overlap.
  constexpr int kTogether = 4;
  const int count = in.columns;
  const auto size = static_cast<float>(count);
  const float* gain = norm.gain;
  const float* bias = norm.bias;
  for (int first = 0; first < in.rows; first += kTogether) {
    const int rows = std::min(kTogether, in.rows - first);
    float means[kTogether];
    float scales[kTogether];
    for (int r = 0; r < rows; ++r) {
      const float* row = in.row<float>(first + r);
      means[r] = sum_over(count, [&](auto at) HWY_ATTR { return at.load(row); }) / size;
    }
    for (int r = 0; r < rows; ++r) {
      const float* row = in.row<float>(first + r);
      const float squares = sum_over(count, [&](auto at) HWY_ATTR {
        const Floats centred = hn::Sub(at.load(row), all(means[r]));
        return hn::Mul(centred, centred);
      });
      scales[r] = 1 / std::sqrt(squares / size + norm.epsilon);
    }
    for (int r = 0; r < rows; ++r) {
      const float* row = in.row<float>(first + r);
      float* to = out.row<float>(first + r);
      const Floats mean = all(means[r]);
      const Floats scale = all(scales[r]);
      for_each_vector(count, [&](auto at) HWY_ATTR {
        const Floats standard = hn::Mul(hn::Sub(at.load(row), mean), scale);
        at.store(hn::MulAdd(standard, at.load(gain), at.load(bias)), to);
      });
    }
  }
}

// out = round(in * factor) + offset, as the low bits of each result.
template <class Narrow>
HWY_INLINE void store_rounded(void* out, const float* in, int count, float factor, int offset) {
  const hn::Rebind<Narrow, FloatTag> narrow;
  const hn::RebindToUnsigned<FloatTag> wide;
  const Floats shifter = all(kShifter + static_cast<float>(offset));
#pragma GCC unroll 4
  for (int i = 0; i < count; i += kLanes) {
    const Floats shifted = hn::MulAdd(Whole{i}.load(in), all(factor), shifter);
    hn::StoreU(hn::TruncateTo(narrow, hn::BitCast(wide, shifted)), narrow,
               static_cast<Narrow*>(out) + i);
  }
}

// Magnitudes order as their bits do, with NaN on top.
HWY_INLINE Floats larger_magnitude(Floats a, Floats b) {
  return hn::BitCast(kFloats, hn::Max(hn::BitCast(kInts, a), hn::BitCast(kInts, b)));
}

template <class Narrow>
HWY_INLINE float round_row(void* out, const float* in, int count, int limit, int offset) {
  const auto larger = [](Floats a, Floats b) HWY_ATTR { return larger_magnitude(a, b); };
  const Floats peaks =
      reduce(count, 0, larger, [&](auto at) HWY_ATTR { return hn::Abs(at.load(in)); });
  const float peak =
      hn::GetLane(hn::BitCast(kFloats, hn::MaxOfLanes(kInts, hn::BitCast(kInts, peaks))));
  const auto steps = static_cast<float>(limit);
  store_rounded<Narrow>(out, in, count, steps / std::max(peak, kLeastPeak), offset);
  return std::isfinite(peak) ? peak / steps : std::numeric_limits<float>::quiet_NaN();
}

void round_to_int8(Matrix words, float* steps, Matrix in, int offset) {
  for (int r = 0; r < in.rows; ++r) {
    steps[r] = round_row<uint8_t>(words.row<float>(r), in.row<float>(r), in.columns, 127, offset);
  }
}

void round_to_int16(Matrix words, float* steps, Matrix in, int limit) {
  for (int r = 0; r < in.rows; ++r) {
    steps[r] = round_row<uint16_t>(words.row<float>(r), in.row<float>(r), in.columns, limit, 0);
  }
}

void round_columns_to_int8(std::byte* panels, size_t panel_bytes, float* steps, Matrix in) {
  for (Whole at = {0}; at.index < in.columns; at.index += kLanes) {
    Floats peaks = all(0);
    for (int r = 0; r < in.rows; ++r)
      peaks = larger_magnitude(peaks, hn::Abs(at.load(in.row<float>(r))));
    // Infinity times zero is the NaN that marks a column which is not finite.
    at.store(hn::MulAdd(peaks, all(0), hn::Div(peaks, all(127))), steps);
    const Floats factors = hn::Div(all(127), hn::Max(peaks, all(kLeastPeak)));
    const auto byte = [&](int r) HWY_ATTR {
      const Floats x = at.load(in.row<float>(std::min(r, in.rows - 1)));
      return hn::And(hn::BitCast(kInts, hn::MulAdd(x, factors, all(kShifter))),
                     hn::Set(kInts, 0xFF));
    };
    auto* to = reinterpret_cast<int32_t*>(panels + at.index / kPanel * panel_bytes);
    for (int r = 0; r < in.rows; r += kWordBytes, to += kPanel) {
      const Ints low = hn::Or(byte(r), hn::ShiftLeft<8>(byte(r + 1)));
      const Ints high = hn::Or(hn::ShiftLeft<16>(byte(r + 2)), hn::ShiftLeft<24>(byte(r + 3)));
      hn::StoreU(hn::Or(low, high), kInts, to + at.index % kPanel);
    }
  }
}

// Highway's own conversion truncates.
HWY_INLINE void store_bf16(Floats v, void* out, int index) {
  const hn::Rebind<uint16_t, FloatTag> narrow;
  const hn::RebindToUnsigned<FloatTag> wide;
  const auto bits = hn::Add(hn::BitCast(wide, v), hn::Set(wide, 0x8000));
  hn::StoreU(hn::TruncateTo(narrow, hn::ShiftRight<16>(bits)), narrow,
             static_cast<uint16_t*>(out) + index);
}

void round_to_bf16(Matrix words, Matrix in) {
  for (int r = 0; r < in.rows; ++r) {
    for (int i = 0; i < in.columns; i += kLanes) {
      store_bf16(Whole{i}.load(in.row<float>(r)), words.row<float>(r), i);
    }
  }
}

void apply_gelu(Matrix x) {
  for (int r = 0; r < x.rows; ++r) {
    float* row = x.row<float>(r);
    for_each_vector(x.columns, [&](auto at) HWY_ATTR { at.store(gelu(at.load(row)), row); });
  }
}

float largest(const float* values, int count) {
  return largest_over(count, [&](auto at) HWY_ATTR { return at.load(values); });
}

// 2^((x - peak) * scale)
template <bool kRough = false>
HWY_INLINE Floats exp2_below(Floats x, float peak, float scale = 1) {
  const Floats exponent = hn::Mul(hn::Sub(x, all(peak)), all(scale));
  return exp2<kRough>(at_least(exponent, all(kLeastExponent)));
}

float sum_exp(const float* values, int count, float peak) {
  // In blocks, since one f32 sum over a vocabulary would drop its many tiny terms.
  constexpr int kBlock = 64 * kLanes;
  double total = 0;
  for (int first = 0; first < count; first += kBlock) {
    total += sum_over(std::min(kBlock, count - first), [&](auto at) HWY_ATTR {
      return exp2_below(at.load(values + first), peak, std::numbers::log2e_v<float>);
    });
  }
  return static_cast<float>(total);
}

float weigh_f32(float* scores, int count) {
  const float peak = largest(scores, count);
  return 1 / sum_over(count, [&](auto at) HWY_ATTR {
           const Whole padded = {at.index};
           const Floats weight = exp2_below(padded.load(scores), peak);
           padded.store(weight, scores);
           return weight;
         });
}

float weigh_int16(std::byte* weights, float* scores, int count, const float* value_steps) {
  const float peak =
      largest_over(count, [&](auto at) HWY_ATTR { return Whole{at.index}.load(scores); });

  // Each value has a step of its own, which goes into its weight.
  Floats mass = all(0), total = mass, heaviest = mass;
  for_each_vector(count, [&](auto at) HWY_ATTR {
    const Whole padded = {at.index};
    const Floats share = exp2_below<true>(padded.load(scores), peak);
    const Floats weight = at.fill_rest(hn::Mul(share, padded.load(value_steps)), 0);
    padded.store(weight, scores);
    mass = hn::Add(mass, at.fill_rest(share, 0));
    total = hn::Add(total, weight);
    heaviest = hn::Max(heaviest, weight);
  });

  // The finest step at which a weight and a value fit in 16 bits, and each weighted sum in 32.
  constexpr float kLargestWeight = 32760 - kLargestValue;
  constexpr float kLargestTotal = 2e9F / kLargestValue;
  const float step = std::max(sum_of(total) / kLargestTotal, largest_of(heaviest) / kLargestWeight);
  store_rounded<uint16_t>(weights, scores, count, 1 / std::max(step, 1e-37F), 0);
  if (kLanes == 1 && count % 2 != 0)
    std::memset(weights + 2 * count, 0, 2);  // the last word's rest
  return step / sum_of(mass);
}

float weigh_bf16(std::byte* weights, const float* scores, int count) {
  const float peak = largest(scores, count);
  return 1 / sum_over(count, [&](auto at) HWY_ATTR {
           const Floats weight = at.fill_rest(exp2_below<true>(at.load(scores), peak), 0);
           store_bf16(weight, weights, at.index);
           return weight;
         });
}

void weigh_bytes(Matrix weights, float* peaks, float* masses, Matrix scores, const float* factors) {
  constexpr float kLog2Of255 = 7.99435F;
  const hn::Rebind<uint8_t, FloatTag> narrow;
  const hn::RebindToUnsigned<FloatTag> wide;
  // All the peaks first, so that no row waits for its own.
  for (int r = 0; r < scores.rows; ++r) peaks[r] = largest(scores.row<float>(r), scores.columns);
  for (int r = 0; r < scores.rows; ++r) {
    const float* row = scores.row<float>(r);
    auto* to = reinterpret_cast<uint8_t*>(weights.row<float>(r));
    const Floats peak = all(peaks[r]);
    const Floats factor = all(factors[r]);
    masses[r] = sum_over(scores.columns, [&](auto at) HWY_ATTR {
      const Floats exponent =
          hn::MulAdd(hn::Sub(Whole{at.index}.load(row), peak), factor, all(kLog2Of255));
      const Floats weight = at.fill_rest(exp2<true>(at_least(exponent, all(kLeastExponent))), 0);
      const Floats shifted = hn::Add(weight, all(kShifter));
      hn::StoreU(hn::TruncateTo(narrow, hn::BitCast(wide, shifted)), narrow, to + at.index);
      return hn::Sub(shifted, all(kShifter));
    });
    peaks[r] *= factors[r];
  }
}

void weigh_blocks(Matrix peaks, Matrix masses) {
  for_each_vector(peaks.columns, [&](auto at) HWY_ATTR {
    const auto of = [&](Matrix matrix, int block)
                        HWY_ATTR { return at.load(matrix.row<float>(block)); };
    Floats peak = of(peaks, 0);
    for (int block = 1; block < peaks.rows; ++block) peak = hn::Max(peak, of(peaks, block));
    const auto share = [&](int block) HWY_ATTR {
      return exp2(at_least(hn::Sub(of(peaks, block), peak), all(kLeastExponent)));
    };
    Floats mass = all(0);
    for (int block = 0; block < peaks.rows; ++block)
      mass = hn::MulAdd(share(block), of(masses, block), mass);
    for (int block = 0; block < peaks.rows; ++block)
      at.store(hn::Div(share(block), mass), peaks.row<float>(block));
  });
}

// kRows rows of an FSMN's output at a few places, whose sums hide each other's latency. `v` starts
// at the row that the first tap reads, and `own` at the first row that is written.
template <int kRows, class... Place>
HWY_INLINE void convolve(Matrix out, Matrix own, Matrix v, Matrix taps, bool accumulate,
                         Place... at) {
  Floats sums[kRows][sizeof...(at)];
  const auto update = [&](auto next) HWY_ATTR {
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
      Floats* sum = sums[r];
      (next(*sum++, r, at), ...);
    }
  };
  update([&](Floats& sum, int r, auto place) HWY_ATTR {
    sum = place.load(own.row<float>(r));
    if (accumulate) sum = hn::Add(place.load(out.row<float>(r)), sum);
  });
  for (int j = 0; j < taps.rows; ++j) {
    update([&](Floats& sum, int r, auto place) HWY_ATTR {
      sum = hn::MulAdd(place.load(taps.row<float>(j)), place.load(v.row<float>(r + j)), sum);
    });
  }
  update([&](Floats& sum, int r, auto place) HWY_ATTR { place.store(sum, out.row<float>(r)); });
}

template <int kRows>
HWY_INLINE HWY_FLATTEN void fsmn_rows(Matrix out, Matrix v, const Memory& memory, int t,
                                      bool accumulate) {
  const int first_tap = std::max(memory.left - t, 0);
  const int tap_count = std::min(memory.taps.rows, v.rows + memory.left - t) - first_tap;
  const Matrix taps = memory.taps.slice_rows(first_tap, tap_count);
  const Matrix window = v.slice_rows(t + first_tap - memory.left, tap_count + kRows - 1);
  const auto at_places = [&](auto... at) HWY_ATTR {
    convolve<kRows>(out.slice_rows(t, kRows), v.slice_rows(t, kRows), window, taps, accumulate,
                    at...);
  };
  int c = 0;
  for (; c + 2 * kLanes <= v.columns; c += 2 * kLanes) at_places(Whole{c}, Whole{c + kLanes});
  for (; c < v.columns; c += kLanes) at_places(Tail{c, std::min(kLanes, v.columns - c)});
}

void fsmn(Matrix out, Matrix v, const Memory& memory, int first, int end, bool accumulate) {
  constexpr int kTogether = 4;  // rows whose taps all lie within the sequence
  const int inner_end = std::min(end, v.rows + memory.left + 1 - memory.taps.rows);
  for (int t = first; t < end;) {
    if (t >= memory.left && t + kTogether <= inner_end) {
      fsmn_rows<kTogether>(out, v, memory, t, accumulate);
      t += kTogether;
    } else {
      fsmn_rows<1>(out, v, memory, t++, accumulate);
    }
  }
}

void shape_frame(float* frame, const FilterBankSpec& spec) {
  constexpr int kFrame = FilterBankSpec::kFrame;
  static_assert(kFrame % kLanes == 0);
  const float sum = sum_over(kFrame, [&](auto at) HWY_ATTR { return at.load(frame); });
  const Floats mean = all(spec.remove_mean ? sum / kFrame : 0);
  float earlier[kFrame];
  earlier[0] = frame[0];
  std::copy_n(frame, kFrame - 1, earlier + 1);
  for (Whole at = {0}; at.index < kFrame; at.index += kLanes) {
    const Floats sample = hn::NegMulAdd(all(spec.preemphasis), hn::Sub(at.load(earlier), mean),
                                        hn::Sub(at.load(frame), mean));
    at.store(hn::Mul(sample, at.load(spec.window.data())), frame);
  }
}

void power(float* real, const float* imaginary, int count) {
  for_each_vector(count, [&](auto at) HWY_ATTR {
    const Floats x = at.load(real);
    const Floats y = at.load(imaginary);
    at.store(hn::MulAdd(x, x, hn::Mul(y, y)), real);
  });
}

void floored_log(float* out, const float* in, int count, float floor) {
  for_each_vector(count, [&](auto at) HWY_ATTR {
    const Floats x = at_least(at.load(in), all(floor));
    at.store(hn::IfThenElse(hn::Lt(x, all(INFINITY)), hn::Log(kFloats, x), x), out);
  });
}

void floored_affine(float* x, int count, float floor, float scale, float offset) {
  for_each_vector(count, [&](auto at) HWY_ATTR {
    at.store(hn::MulAdd(at_least(at.load(x), all(floor)), all(scale), all(offset)), x);
  });
}

void ban(float* out, const float* in, int count, const uint8_t* flags, int bits, bool when_set) {
  const hn::Rebind<uint8_t, FloatTag> bytes;
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Ints set =
        hn::And(hn::PromoteTo(kInts, hn::LoadU(bytes, flags + i)), hn::Set(kInts, bits));
    const auto clear = hn::RebindMask(kFloats, hn::Eq(set, hn::Zero(kInts)));
    const Whole at = {i};
    at.store(hn::IfThenElse(when_set ? clear : hn::Not(clear), at.load(in), all(-INFINITY)), out);
  }
  for (; i < count; ++i) out[i] = ((flags[i] & bits) != 0) == when_set ? -INFINITY : in[i];
}

int find_above(const float* values, int first, int count, float threshold) {
  int i = first;
  while (i + kLanes <= count &&
         hn::AllFalse(kFloats, hn::Gt(Whole{i}.load(values), all(threshold)))) {
    i += kLanes;
  }
  while (i < count && !(values[i] > threshold)) ++i;
  return i;
}

constexpr RowKernels kKernels = {
    normalise,      round_to_int8, round_to_int16, round_to_bf16, round_columns_to_int8,
    apply_gelu,     weigh_f32,     weigh_int16,    weigh_bf16,    weigh_bytes,
    weigh_blocks,   fsmn,          shape_frame,    power,         floored_log,
    floored_affine, ban,           largest,        sum_exp,       find_above};

}  // namespace
}  // namespace harken::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace harken::cpu {

const RowKernels* row_kernels(RowTarget target) {
  const RowKernels* kernels = nullptr;
  if (target == RowTarget::kAvx512) kernels = HWY_CHOOSE_AVX3(kKernels);
  if (target == RowTarget::kAvx2) kernels = HWY_CHOOSE_AVX2(kKernels);
  if (target == RowTarget::kSsse3) kernels = HWY_CHOOSE_SSSE3(kKernels);
  // Highway leaves out the targets below the one that the compiler's flags guarantee.
  return kernels != nullptr ? kernels : &HWY_STATIC_DISPATCH(kKernels);
}

}  // namespace harken::cpu
#endif
