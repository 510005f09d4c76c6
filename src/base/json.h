// Care with JSON that comes from outside.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace harken {

// Ask before parsing, since a tree takes many times the memory of its text. The commas and brackets
// within strings count too.
inline bool has_more_values(std::string_view json, size_t most) {
  const auto opens_value = [](char c) { return c == ',' || c == '[' || c == '{'; };
  return json.size() > most && std::ranges::count_if(json, opens_value) > most;
}

// Throws a json::exception for anything but a whole number that fits. The library's own conversion
// would wrap around, or be undefined.
template <class T = int>
T whole_number(const nlohmann::json& json) {
  struct Unfit : nlohmann::json::exception {
    explicit Unfit(double value)
        : exception(0, concat(value, " is out of range or is not a whole number").c_str()) {}
  };
  constexpr double kMostExact = 0x1p53 - 1;
  const auto value = json.get<double>();
  if (value < static_cast<double>(std::numeric_limits<T>::min()) ||
      value > static_cast<double>(std::numeric_limits<T>::max()) || std::abs(value) > kMostExact ||
      value != std::floor(value)) {
    throw Unfit(value);
  }
  return static_cast<T>(value);
}

template <class T = int>
std::vector<T> whole_numbers(const nlohmann::json& json) {
  std::vector<T> numbers;
  for (const nlohmann::json& element : json.get_ref<const nlohmann::json::array_t&>()) {
    numbers.push_back(whole_number<T>(element));
  }
  return numbers;
}

}  // namespace harken
