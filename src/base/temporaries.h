// What an AtomicFile leaves when its process is killed, which may be as large as a model.
#pragma once

#include "base/file_system.h"

namespace harken {

inline constexpr char kTemporarySuffix[] = ".harken-tmp";

// Those that are still being written stay.
inline void remove_abandoned_temporaries(const Path& folder) {
  for (const Path& entry : file_system::entries(folder)) {
    if (entry.extension() == kTemporarySuffix) file_system::remove_unless_held(entry);
  }
}

}  // namespace harken
