#include "backends/cuda/card_facts.h"

#include "base/error.h"

namespace harken::cuda {

int count_cards(const Driver& driver) {
  int cards = 0;
  driver.check(driver.cuDeviceGetCount(&cards), "count the cards");
  if (cards == 0) driver.check(kErrorNoDevice, "find a card");
  return cards;
}

CardFacts describe_card(const Driver& driver, int ordinal) {
  CardFacts card = {.ordinal = ordinal};
  char name[256] = {};
  driver.check(driver.cuDeviceGet(&card.handle, ordinal), "find the card");
  driver.check(driver.cuDeviceGetName(name, sizeof name - 1, card.handle), "read the card's name");
  driver.check(driver.cuDeviceTotalMem(&card.memory_bytes, card.handle), "measure the card");
  card.name = name;
  card.capability =
      10 * card_attribute(driver, card, kDeviceMajor) + card_attribute(driver, card, kDeviceMinor);
  card.multiprocessors = card_attribute(driver, card, kDeviceMultiprocessors);
  return card;
}

int card_attribute(const Driver& driver, const CardFacts& card, int which) {
  int value = 0;
  driver.check(driver.cuDeviceGetAttribute(&value, which, card.handle),
               "read the card's properties");
  return value;
}

}  // namespace harken::cuda
