// Completing one model's folder from the hub.
#pragma once

#include "base/files.h"
#include "base/observer.h"
#include "hub/catalogue.h"
#include "hub/settings.h"

namespace harken {

// Files that are already in `folder` are kept. The others appear there only once all of them have
// been checked. The caller must keep other writers out of the folder.
void pull_model(const ModelSource& source, const Path& folder, const HubSettings& settings,
                const Observer& observer);

}  // namespace harken
