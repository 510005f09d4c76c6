// What the operating system lets this process use.
#pragma once

#include <cstddef>

#include "base/files.h"

namespace harken {

// Physical cores within the affinity mask, and no more than a control group's quota. On Linux,
// /proc and /sys are read below `root`.
int usable_cores(const Path& root = "/");

// Bytes that can be had without swapping or passing a control group's limit.
size_t available_memory(const Path& root = "/");

}  // namespace harken
