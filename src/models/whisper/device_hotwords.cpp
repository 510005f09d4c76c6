#include "models/whisper/device_hotwords.h"

#include <algorithm>

namespace harken {
namespace {

constexpr HotwordBonus kBonus = {.letter = 0.4F, .syllable = 1.5F, .most = 4};

}  // namespace

HotwordSteps DeviceHotwords::steps(const std::shared_ptr<const Hotwords>& hotwords) {
  for (const Copy& copy : copies_) {
    if (copy.of.lock() == hotwords) return copy.steps;
  }
  std::erase_if(copies_, [](const Copy& copy) { return copy.of.expired(); });
  if (!vocabulary_) {
    std::vector<std::string> pieces(model_.config.vocabulary);
    for (int id = 0; id < model_.config.end_token; ++id) pieces[id] = model_.vocabulary[id];
    vocabulary_.emplace(pieces, kBonus);
  }

  Copy copy = {.of = hotwords};
  const auto upload = [&]<class T>(const std::vector<T>& values) {
    void* to =
        copy.memory.emplace_back(ops_.allocate(std::max<size_t>(values.size(), 1) * sizeof(T)))
            .get();
    if (!values.empty()) ops_.upload(to, std::as_bytes(std::span(values)));
    return static_cast<const T*>(to);
  };
  const HotwordTable& table = hotwords->table(*vocabulary_);
  copy.steps = {upload(table.states), upload(table.edges), upload(table.tokens)};
  return copies_.emplace_back(std::move(copy)).steps;
}

}  // namespace harken
