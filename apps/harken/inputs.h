// From the names on the command line to the files that they stand for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/files.h"

namespace harken::app {

struct InputFile {
  std::string name;  // as the library opens it; "-" for standard input
  Path label;        // what its results are named after: its path within the folder that was given
  uint64_t bytes = 0;

  bool is_standard_input() const { return name == "-"; }
};

struct Inputs {
  std::vector<InputFile> files;
  bool has_folder = false;
  size_t skipped = 0;  // files in folders that are not media
};

// A folder stands for the media in it and below it, in order of name. A file there counts as media
// if its extension says so, so that a broken one is reported, or else if its content does.
Inputs gather_inputs(const std::vector<std::string>& names);

bool holds_sound(const Path& file);

// A harken_read_callback.
int64_t read_standard_input(void* user_data, void* buffer, size_t size);

}  // namespace harken::app
