// The machine that a stand-in driver pretends to be, from the JSON in HARKEN_TEST_MACHINE.
// docs/testing.md lists the fields.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace harken::emulator {

struct FakeCard {
  std::string name;
  int capability;
  int multiprocessors;
  int shared_per_block;
  size_t memory_bytes;
  std::string fault;   // "busy", "launch" or "arithmetic"
  int faulty_toolkit;  // the major version whose kernels meet the fault; 0 for all
  int sound_launches;  // how many go well before it

  std::optional<int> attribute(int which) const;
};

struct Machine {
  int version;  // of CUDA, that the driver runs
  bool tells_version;
  std::string trace;  // a file for the launches
  std::string real;   // the library that a disguise wraps
  std::vector<FakeCard> cards;
};

// With no description, it has one small card of `usual_capability`.
Machine read_machine(int usual_capability);

}  // namespace harken::emulator
