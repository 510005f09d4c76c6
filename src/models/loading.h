// Telling what a model's file or folder holds, and loading it.
#pragma once

#include <functional>
#include <memory>

#include "base/files.h"
#include "base/observer.h"
#include "models/runner.h"

namespace harken {

struct LoadOptions {
  Precision precision = Precision::kFast;
  bool timestamps = true;  // false for a Whisper that was fine-tuned without them
  Path int8_copy;          // where a Whisper folder's 8-bit copy is kept; empty for nowhere
  int threads = 0;         // the most that round weights; 0 for one on each core
};

using RecognizerLoader = std::function<std::unique_ptr<Recognizer>(Ops&)>;

// Does all that needs no device, so that a device is held no longer than it must be.
// The loader holds the weights in host memory, so let it go once it has run.
// Throws kFile, kBadModel or kUnsupported, and so may the loader.
RecognizerLoader prepare_recognizer(const Path& path, const LoadOptions& options,
                                    const Observer& observer);

}  // namespace harken
