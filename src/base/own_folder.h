#pragma once

#include "base/files.h"

namespace harken {

// The folder of the shared library, or of the program that has Harken linked into it. Empty if the
// system does not tell.
Path own_folder();

}  // namespace harken
