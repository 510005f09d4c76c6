#include "cuda/machine.h"

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "backends/cuda/driver.h"

namespace harken::emulator {
namespace {

// The least that a card of each generation has.
int usual_shared_kb(int capability) {
  if (capability == 90) return 227;
  return capability >= 80 ? 99 : capability >= 70 ? 64 : 48;
}

FakeCard read_card(const nlohmann::json& card, int usual_capability) {
  const int capability = card.value("capability", usual_capability);
  return {card.value("name", "Emulated sm_" + std::to_string(capability)),
          capability,
          card.value("multiprocessors", 4),  // so few that small tests reach large batches' plans
          card.value("shared_kb", usual_shared_kb(capability)) * 1024,
          card.value("memory_mb", size_t{4096}) << 20,
          card.value("fault", ""),
          card.value("faulty_toolkit", 0),
          card.value("sound_launches", 0)};
}

}  // namespace

std::optional<int> FakeCard::attribute(int which) const {
  switch (which) {
    case cuda::kDeviceMajor:
      return capability / 10;
    case cuda::kDeviceMinor:
      return capability % 10;
    case cuda::kDeviceMultiprocessors:
      return multiprocessors;
    case cuda::kDeviceClockKhz:
      return 1'500'000;
    case cuda::kDeviceSharedPerBlock:
      return shared_per_block;
    case cuda::kDeviceSharedPerMultiprocessor:
      return shared_per_block + (capability >= 80 ? 1024 : 0);  // the driver's own kilobyte
    default:
      return std::nullopt;
  }
}

Machine read_machine(int usual_capability) {
  const char* text = std::getenv("HARKEN_TEST_MACHINE");
  const auto description = nlohmann::json::parse(text != nullptr ? text : "{}");
  Machine machine = {description.value("version", 13990), description.value("tells_version", true),
                     description.value("trace", ""), description.value("real", "")};
  for (const auto& card :
       description.value("cards", nlohmann::json::array({nlohmann::json::object()}))) {
    machine.cards.push_back(read_card(card, usual_capability));
  }
  return machine;
}

}  // namespace harken::emulator
