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
      choice.kernels = concat(set.name, " (", trial.image, ')');
      return true;
    }
    choice.refusals.push_back(
        concat("the kernel set ", set.path.empty() ? set.name : in_quotes(set.path),
               " was refused on ", card.name, " (cuda:", ordinal, "): ", trial.refusal));
  }
  return false;
}

}  // namespace

Trial try_set(const Driver& driver, const CardFacts& card, const KernelSet& set,
              const CardOptions& options) {
  Trial trial;
  try {
    const Image& image = choose_image(set, card.capability, driver.version);
    trial.image = image.name();
    // If this is refused, closing it resets the context, and so clears a fault for the next set.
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
  const std::vector<KernelSet> sets = find_kernel_sets(own_folder(), options.kernels);
  CardChoice choice;
  try {
    if (sets.empty()) fail(ErrorCode::kDevice, absence_of_sets(options.kernels));
    const Driver driver = load_driver();
    const int cards = count_cards(driver);
    choice.saw_card = true;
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

std::string absence_of_sets(const std::string& wanted) {
  if (wanted.empty()) {
    return concat("this build has no GPU kernels (it was made without nvcc), and no kernel set ",
                  "lies in ", in_quotes(own_folder()));
  }
  return concat("this build lacks the kernel set ", wanted, "; put harken-", wanted, ".kernels in ",
                in_quotes(own_folder()));
}

}  // namespace harken::cuda
