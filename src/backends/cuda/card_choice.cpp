#include "backends/cuda/card_choice.h"

#include "backends/cuda/cuda_backend.h"
#include "base/error.h"
#include "base/own_folder.h"

namespace harken::cuda {
namespace {

// True once a set has been taken.
bool try_card(CardChoice& choice, const Driver& driver, int ordinal,
              const std::vector<KernelSet>& sets, const CardOptions& options) {
  CardFacts card;
  try {
    card = describe_card(driver, ordinal);
  } catch (const Error& error) {
    choice.refusals.push_back(concat("on cuda:", ordinal, ", ", error.what()));
    return false;
  }
  for (const KernelSet& set : sets) {
    Trial trial = try_set(driver, card, set, options);
    if (trial.ops) {
      choice.ops = std::move(trial.ops);
      choice.ordinal = ordinal;
      choice.set = set.name;
      choice.image = trial.image;
      return true;
    }
    choice.refusals.push_back(
        concat("the kernel set ", set.path.empty() ? set.name : in_quotes(set.path),
               " was refused on ", card.name, " (cuda:", ordinal, "): ", trial.refusal));
  }
  return false;
}

std::string absence_of_sets(const std::string& wanted, const Path& folder) {
  if (wanted.empty()) {
    return concat("this build has no GPU kernels of its own (they need nvcc), and no kernel set ",
                  "lies in ", in_quotes(folder));
  }
  return concat("this build lacks the kernel set ", wanted, "; put harken-", wanted, ".kernels in ",
                in_quotes(folder));
}

}  // namespace

Path folder_of_sets(const CardOptions& options) {
  return options.folder.empty() ? own_folder() : options.folder;
}

std::vector<KernelSet> sets_to_try(const CardOptions& options) {
  const Path folder = folder_of_sets(options);
  std::vector<KernelSet> sets = find_kernel_sets(folder, options.kernels);
  if (options.kernels_first && !options.kernels.empty()) {
    for (KernelSet& set : find_kernel_sets(folder, "")) {
      if (set.name != options.kernels) sets.push_back(std::move(set));
    }
  }
  return sets;
}

Trial try_set(const Driver& driver, const CardFacts& card, const KernelSet& set,
              const CardOptions& options) {
  Trial trial;
  try {
    const Image& image = choose_image(set, card.capability, driver.version);
    trial.image = image.name();
    // If this is refused, closing it resets the context, unless that has another user. NVIDIA does
    // not promise that a reset clears a failed launch, so the next set may be refused for it too.
    std::unique_ptr<Ops> ops =
        open_card(driver, card, {image.architecture, image.is_ptx, checked_bytes(set, image)},
                  options.precision);
    if (options.check) options.check(*ops);
    trial.ops = std::move(ops);
  } catch (const Error& error) {
    trial.refusal = error.what();
  }
  return trial;
}

CardChoice choose_card(const CardOptions& options) {
  const std::vector<KernelSet> sets = sets_to_try(options);
  CardChoice choice = {.saw_card = card_seems_present()};
  if (find_kernel_sets(folder_of_sets(options), options.kernels).empty()) {
    choice.refusals.push_back(absence_of_sets(options.kernels, folder_of_sets(options)));
  }
  if (sets.empty()) return choice;
  try {
    const Driver driver = load_driver(options.skip_check);
    const int cards = count_cards(driver);
    if (options.device >= cards) {
      fail(ErrorCode::kDevice, "there is no card cuda:", options.device,
           "; the last one is cuda:", cards - 1);
    }
    for (int ordinal = options.first_card; ordinal < cards; ++ordinal) {
      const bool is_allowed = options.device < 0 || ordinal == options.device;
      if (is_allowed && try_card(choice, driver, ordinal, sets, options)) break;
    }
  } catch (const Error& error) {
    choice.refusals.emplace_back(error.what());
  }
  return choice;
}

}  // namespace harken::cuda
