// The arithmetic of DecoderOps::add_alignment(), written once for the CPU and the GPU.
#pragma once

#include <cmath>

#include "backends/device_data.h"

namespace harken {

// How many columns on each side a median takes in.
constexpr int kMedianReach = 3;

// Keeps a column that never varies at zero.
constexpr float kLeastVariance = 1e-30F;

// Any column is brought within `length`; those that a median reads, by mirroring.
HARKEN_PORTABLE int mirrored_column(int column, int length) {
  const int mirrored = column < 0 ? -column : column < length ? column : 2 * (length - 1) - column;
  return mirrored >= 0 && mirrored < length ? mirrored : 0;
}

// A sorting network, less the exchanges that the middle value does not depend on.
HARKEN_PORTABLE float median_of_seven(const float* values) {
  float v[] = {values[0], values[1], values[2], values[3], values[4], values[5], values[6]};
  const auto order = [&v](int i, int j) {
    const float low = v[i] < v[j] ? v[i] : v[j];
    v[j] = v[i] > v[j] ? v[i] : v[j];
    v[i] = low;
  };
  order(0, 6), order(2, 3), order(4, 5), order(0, 2), order(1, 4), order(3, 6), order(0, 1);
  order(2, 5), order(3, 4), order(1, 2), order(4, 6), order(2, 3), order(4, 5), order(3, 4);
  return v[3];
}

}  // namespace harken
