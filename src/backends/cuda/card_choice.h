// Which card runs, with which kernel set, and why not the others.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backends/cuda/card_facts.h"
#include "backends/cuda/kernel_set.h"
#include "backends/ops.h"

namespace harken::cuda {

struct CardOptions {
  Precision precision = Precision::kFast;
  int device = -1;      // -1: the first card that works
  int first_card = 0;   // where that search starts
  std::string kernels;  // as for find_kernel_sets()
  // Throws to refuse a set that has loaded.
  std::function<void(Ops&)> check;
  Path folder;                 // of the sets' files; empty for the library's own
  bool kernels_first = false;  // the other sets are tried after `kernels`
  bool skip_check = false;     // as for load_driver()
};

Path folder_of_sets(const CardOptions& options);

// In the order to try them.
std::vector<KernelSet> sets_to_try(const CardOptions& options);

// One set on one card.
struct Trial {
  std::string image;         // its name, if the set has one for this card and driver
  std::unique_ptr<Ops> ops;  // null if the set was refused
  std::string refusal;
};

Trial try_set(const Driver& driver, const CardFacts& card, const KernelSet& set,
              const CardOptions& options);

struct CardChoice {
  std::unique_ptr<Ops> ops;  // null if nothing worked
  int ordinal = -1;
  std::string set;    // such as "cuda12"
  std::string image;  // such as "sm_86"
  bool saw_card = false;
  // Each refusal, as a clause that can follow "the GPU was not used: ", such as
  // "no NVIDIA driver is installed (libcuda.so.1 was not found)".
  std::vector<std::string> refusals;
};

// Tries each card in order, and on each card each set. Only wrong options throw.
CardChoice choose_card(const CardOptions& options);

}  // namespace harken::cuda
