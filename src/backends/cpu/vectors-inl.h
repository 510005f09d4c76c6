// Loops over arrays of any length, and elementary functions, for row_kernels.cpp.
// Highway compiles this once for each target, hence the guard that toggles.
#if defined(HARKEN_BACKENDS_CPU_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HARKEN_BACKENDS_CPU_VECTORS_INL_H
#undef HARKEN_BACKENDS_CPU_VECTORS_INL_H
#else
#define HARKEN_BACKENDS_CPU_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <cmath>
#include <cstdint>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace harken::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, 16>;
inline constexpr FloatTag kFloats;
inline constexpr hn::RebindToSigned<FloatTag> kInts;
inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(kFloats));
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<hn::RebindToSigned<FloatTag>>;

// Adding this to a small float leaves the nearest integer in the low bits.
inline constexpr float kShifter = 0x1.8p23F;

HWY_INLINE Floats all(float value) { return hn::Set(kFloats, value); }
HWY_INLINE float sum_of(Floats v) { return hn::GetLane(hn::SumOfLanes(kFloats, v)); }
HWY_INLINE float largest_of(Floats v) { return hn::GetLane(hn::MaxOfLanes(kFloats, v)); }

// max(x, floor) that keeps a NaN in x.
HWY_INLINE Floats at_least(Floats x, Floats floor) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  return hn::Max(floor, x);  // x86 returns the second operand if either is NaN
#else
  return hn::IfThenElse(hn::Lt(x, floor), floor, x);
#endif
}

// A whole vector's place in some arrays.
struct Whole {
  int index;

  HWY_INLINE Floats load(const float* array) const { return hn::LoadU(kFloats, array + index); }
  HWY_INLINE void store(Floats v, float* array) const { hn::StoreU(v, kFloats, array + index); }
  HWY_INLINE Floats fill_rest(Floats v, float /*fill*/) const { return v; }
};

// The place of the last few values. Lanes past them load as zero.
struct Tail {
  int index;
  int count;

  HWY_INLINE Floats load(const float* array) const {
#if HWY_MEM_OPS_MIGHT_FAULT
    float copy[kLanes] = {};
    std::memcpy(copy, array + index, count * sizeof(float));
    return hn::LoadU(kFloats, copy);
#else
    return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, array + index);
#endif
  }
  HWY_INLINE void store(Floats v, float* array) const {
#if HWY_MEM_OPS_MIGHT_FAULT
    float copy[kLanes];
    hn::StoreU(v, kFloats, copy);
    std::memcpy(array + index, copy, count * sizeof(float));
#else
    hn::BlendedStore(v, hn::FirstN(kFloats, count), kFloats, array + index);
#endif
  }
  HWY_INLINE Floats fill_rest(Floats v, float fill) const {
    return hn::IfThenElse(hn::FirstN(kFloats, count), v, all(fill));
  }
};

// Calls visit(place) for each vector of `count` values.
template <class Visit>
HWY_INLINE void for_each_vector(int count, Visit visit) {
  int index = 0;
  for (; index + kLanes <= count; index += kLanes) visit(Whole{index});
  if (kLanes > 1 && index < count) visit(Tail{index, count - index});
}

// Folds term(place) over `count` values, in four chains that hide the latency of `combine`.
template <class Combine, class Term>
HWY_INLINE Floats reduce(int count, float identity, Combine combine, Term term) {
  Floats a = all(identity), b = a, c = a, d = a;
  int index = 0;
  for (; index + 4 * kLanes <= count; index += 4 * kLanes) {
    a = combine(a, term(Whole{index}));
    b = combine(b, term(Whole{index + kLanes}));
    c = combine(c, term(Whole{index + 2 * kLanes}));
    d = combine(d, term(Whole{index + 3 * kLanes}));
  }
  for (; index + kLanes <= count; index += kLanes) a = combine(a, term(Whole{index}));
  if (kLanes > 1 && index < count) {
    const Tail tail = {index, count - index};
    b = combine(b, tail.fill_rest(term(tail), identity));
  }
  return combine(combine(a, b), combine(c, d));
}

template <class Term>
HWY_INLINE float sum_over(int count, Term term) {
  return sum_of(reduce(
      count, 0, [](Floats a, Floats b) HWY_ATTR { return hn::Add(a, b); }, term));
}

template <class Term>
HWY_INLINE float largest_over(int count, Term term) {
  return largest_of(reduce(
      count, -INFINITY, [](Floats a, Floats b) HWY_ATTR { return hn::Max(a, b); }, term));
}

// Coefficients come highest first.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats sum = all(highest);
  ((sum = hn::MulAdd(sum, x, all(rest))), ...);
  return sum;
}

// 2^x for x in [-126, 127]. Minimax fits, with relative errors of 1e-7 and, if rough, 1e-4.
template <bool kRough = false>
HWY_INLINE Floats exp2(Floats x) {
  const Floats shifter = all(kShifter + 127);  // with the exponent's bias
  const Floats shifted = hn::Add(x, shifter);
  const Floats fraction = hn::Sub(x, hn::Sub(shifted, shifter));
  const Floats power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, shifted)));
  return hn::Mul(power, kRough ? polynomial(fraction, 0.055008959F, 0.242211372F, 0.693282962F, 1)
                               : polynomial(fraction, 0.00132647424F, 0.00967151765F, 0.0555073358F,
                                            0.240222424F, 0.693147004F, 1));
}

// x Φ(x) = max(x, 0) - |x| Φ(-|x|), with a minimax fit of log2 Φ. The absolute error is 2e-7.
HWY_INLINE Floats gelu(Floats x) {
  const Floats size = hn::Min(hn::Abs(x), all(6));
  const Floats tail = exp2(polynomial(size, 2.65748058e-05F, -0.000711021828F, 0.00788569823F,
                                      -0.0531052426F, -0.459001809F, -1.1511277F, -1));
  return hn::NegMulAdd(size, tail, at_least(x, all(0)));
}

}  // namespace harken::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
