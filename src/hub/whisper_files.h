// Which files make up a Whisper model, on disk and on the hub alike.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/files.h"

namespace harken {

inline constexpr char kWhisperConfig[] = "config.json";
inline constexpr char kWhisperWeights[] = "model.safetensors";

// The files of a folder or a repository, by name.
struct FileSet {
  std::function<bool(const std::string&)> has;
  std::function<Path(const std::string&)> local_copy;  // only asked for small files
};

// Throws kBadModel unless the configuration is Whisper's.
void check_whisper_config(const FileSet& files);

// The files to take, the optional one first, so that no leading part of the list passes for a
// whole model. Throws kBadModel if one is missing.
std::vector<std::string> whisper_files(const FileSet& files);

// Their names, in words, for someone who must fetch them by hand.
std::string usual_whisper_files();

}  // namespace harken
