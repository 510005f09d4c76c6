// Models by name: the folder that keeps them, and downloading them into it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "base/observer.h"

namespace harken {

struct ModelListing {
  std::string name;
  std::string description;
  std::string licence;
  uint64_t bytes = 0;        // on disk if installed, else to download (0 if only the hub knows)
  std::optional<Path> path;  // if installed
};

// How much a download matters, which decides whether an earlier failure is held against it.
enum class Need {
  kRequired,  // always tried, though its failure is remembered
  kOptional,  // for a day after a failure, that same error is thrown without a request
};

// Whether `name` is in the catalogue (sensevoice, fsmn-vad, whisper-tiny ...) or is OWNER/NAME.
bool is_model_name(std::string_view name);

class ModelStore {
 public:
  // An empty `folder` means HARKEN_HOME, else the user's cache folder. Nothing is created yet.
  explicit ModelStore(Path folder);

  // A GGUF model's file or a Whisper model's folder, if it is whole on disk. No network.
  std::optional<Path> find(std::string_view name) const;

  // The same, after downloading what is missing. Throws kHubRefused, kNetwork, kFile, kCancelled,
  // kBadModel for a repository that holds no usable Whisper, or kInvalidArgument for what is no
  // model name. Progress counts the whole model, under its name; it is 0 of 0 until the download
  // has been announced.
  Path fetch(std::string_view name, Need need, const Observer& observer) const;

  // Whether the hub refused this model within the last day. No network.
  bool was_refused(std::string_view name) const;

  // The catalogue, then whatever else is installed.
  std::vector<ModelListing> list() const;

  // Also deletes its partial downloads and its derived copy. Throws kFile if there is nothing.
  void remove(std::string_view name) const;

  // Where the disposable copy that is derived from the model at `source` belongs. The model may
  // lie outside the store. The file's folder may not exist yet.
  Path derived_file(const Path& source) const;

 private:
  Path folder_;
};

}  // namespace harken
