// Integer rounding, and the 16-bit floating-point formats.
#pragma once

#include <bit>
#include <cstdint>

namespace harken {

template <class T>
constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

inline float bf16_to_float(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

// Rounds to nearest even.
inline uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7FFFFFFF) > 0x7F800000) return 0x7FC0;
  return static_cast<uint16_t>((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}

// Multiplying by 2^112 moves the exponent's bias, and so handles subnormals without a branch.
inline float f16_to_float(uint16_t bits) {
  const uint32_t magnitude = (bits & 0x7FFFU) << 13;
  uint32_t result = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  if (magnitude >= 0x7C00U << 13) result |= 0x7F800000;
  return std::bit_cast<float>(result | (bits & 0x8000U) << 16);
}

// Rounds to nearest even; too large a value becomes infinity.
inline uint16_t float_to_f16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7FFFFFFF;
  uint32_t result = 0;
  if (magnitude >= std::bit_cast<uint32_t>(65536.0F)) {
    result = magnitude > 0x7F800000 ? 0x7E00 : 0x7C00;
  } else if (magnitude < std::bit_cast<uint32_t>(0x1p-14F)) {
    // Adding one half makes the processor round to a subnormal's precision.
    result = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000;
  } else {
    result = (magnitude - (112U << 23) + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
  }
  return static_cast<uint16_t>(result | ((bits >> 16) & 0x8000));
}

}  // namespace harken
