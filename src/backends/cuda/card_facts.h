// What the driver says of a card without opening it.
#pragma once

#include <string>

#include "backends/cuda/driver.h"

namespace harken::cuda {

struct CardFacts {
  int ordinal = 0;
  int handle = 0;  // the driver's
  std::string name;
  int capability = 0;  // 10 * major + minor
  int multiprocessors = 0;
  size_t memory_bytes = 0;
};

// The kernels that a card is to load.
struct Code {
  int architecture = 0;  // that they were compiled for
  bool is_ptx = false;
  std::string bytes;
};

// Throws kDevice if there are none.
int count_cards(const Driver& driver);
CardFacts describe_card(const Driver& driver, int ordinal);
int card_attribute(const Driver& driver, const CardFacts& card, int which);

}  // namespace harken::cuda
