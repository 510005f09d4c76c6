// Hotword lists as Whisper's search reads them, in device memory.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backends/ops.h"
#include "models/whisper/config.h"
#include "text/hotwords.h"

namespace harken {

// Both arguments must outlive it.
class DeviceHotwords {
 public:
  DeviceHotwords(Ops& ops, const WhisperDescription& model) : ops_(ops), model_(model) {}

  // Valid for as long as the caller holds on to `hotwords`.
  HotwordSteps steps(const std::shared_ptr<const Hotwords>& hotwords);

 private:
  struct Copy {
    std::weak_ptr<const Hotwords> of;
    std::vector<Buffer> memory;
    HotwordSteps steps;
  };

  Ops& ops_;
  const WhisperDescription& model_;
  std::optional<HotwordVocabulary> vocabulary_;  // made at first use
  std::vector<Copy> copies_;
};

}  // namespace harken
