// The int8 step of x86 processors without VNNI, and the Aside that it needs.
//
// Base is their int16 Step, and also has:
//
//   multiply_pairs(u, a)    pmaddubsw: unsigned bytes by signed ones, added in pairs as int16
//   lane_bits(v)            the top bit of each word
//
// The rules in finish.h hold here.
#pragma once

#include <cstdint>

#include "backends/cpu/products/finish.h"

namespace harken::cpu {

template <class Base, int kTileRows, int kTileVectors>
class BytePairs {
 public:
  using Vector = typename Base::Vector;
  static constexpr int kRows = kTileRows;
  static constexpr int kVectors = kTileVectors;

  // Moving b's signs to `a` would need no Aside, but psignb takes a multiplier's turn.
  static Vector add(Vector sum, Vector a, Vector b) {
    return widen(sum, products(Unsigned(b) ^ 128, a));
  }
  static Vector add_two(Vector sum, Vector a0, Vector a1, Vector b0, Vector b1) {
    return widen(sum, products(Unsigned(b0) ^ 128, a0) + products(128 - Unsigned(b1), a1));
  }

  static void set_aside(std::byte* row, int depth) {
    auto* words = reinterpret_cast<int32_t*>(row);
    auto* aside = reinterpret_cast<Aside*>(words + depth);
    auto* moved = reinterpret_cast<Aside::Word*>(aside + 1);
    int count = 0;
    Vector sums = {};
    // Many words share one loop over their finds, whose end is hard to predict.
    constexpr int kRun = 32;
    for (int first = 0; first < depth; first += kRun) {
      int32_t parts[2 * kRun];
      uint64_t found = 0;
      for (int i = 0; i < kRun && first + i < depth; i += kLanes) {
        const auto whole = load<Vector>(words + first + i);
        const Halves own = pair_sums(whole);
        const Vector halves = whole & kOddBytes & either((own > kMost) | (own < -kMost));
        const Vector rest = whole ^ halves;
        const Vector seconds = rest & overflows_with_previous(negate_odd_words(rest));
        const Vector kept = negate_odd_words(rest ^ seconds);
        sums = widen(sums, pair_sums(kept) + pair_sums(halves | seconds));
        __builtin_memcpy(words + first + i, &kept, sizeof kept);
        __builtin_memcpy(parts + i, &halves, sizeof halves);
        __builtin_memcpy(parts + kRun + i, &seconds, sizeof seconds);
        found |= (Base::lane_bits(halves != 0) | Base::lane_bits(seconds != 0) << kRun) << i;
      }
      for (; found != 0; found &= found - 1) {
        const int at = __builtin_ctzll(found);
        moved[count++] = {first + at % kRun, parts[at]};
      }
    }
    *aside = {0, count};
    for (int lane = 0; lane < kLanes; ++lane) aside->correction -= 128 * sums[lane];
  }

 private:
  using Signed = typename VectorOf<int8_t, sizeof(Vector)>::Type;
  using Unsigned = typename VectorOf<uint8_t, sizeof(Vector)>::Type;
  using Halves = typename VectorOf<int16_t, sizeof(Vector)>::Type;
  using Doubles = typename VectorOf<uint64_t, sizeof(Vector)>::Type;
  static constexpr int kLanes = sizeof(Vector) / kWordBytes;
  static constexpr int16_t kMost = 128;  // 255 times this fits in 16 bits
  static constexpr int32_t kOddBytes = ~0x00FF00FF;

  static Halves products(Unsigned u, Vector a) {
    return Halves(Base::multiply_pairs(Vector(u), a));
  }
  static Halves pair_sums(Vector a) { return products(Unsigned{} + 1, a); }
  static Vector widen(Vector sum, Halves halves) {
    return Base::add(sum, Vector(halves), Vector(Halves{} + 1));
  }
  static Vector either(Halves flags) { return Vector(flags) != 0; }

  static Vector negate_odd_words(Vector a) {
    const auto odd = Unsigned(~Doubles{} << 32);
    return Vector((Unsigned(a) ^ odd) - odd);
  }

  // All ones in each odd word that cannot share 16 bits with the word before it.
  static Vector overflows_with_previous(Vector a) {
    const auto with_previous = [](Halves sums) { return sums + Halves(Doubles(sums) << 32); };
    const Halves positive = with_previous(pair_sums(a & Vector(Signed(a) > 0)));
    const Halves negative = positive - with_previous(pair_sums(a));
    return either((positive > kMost) | (negative > kMost));
  }
};

}  // namespace harken::cpu
