// Where each input's results go, and the care that is taken over what is there already.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "harken/commands.h"
#include "harken/inputs.h"

namespace harken::app {

struct Target {
  std::string format;
  Path path;  // empty for standard output
};

class Outputs {
 public:
  // Throws UsageError if the options do not fit the inputs, and fails if nothing can be written.
  Outputs(const TranscribeArguments& arguments, const Inputs& inputs);

  const std::vector<std::string>& formats() const { return formats_; }
  bool are_files() const { return !folder_.empty() || !file_.empty(); }

  // What is left to write for an input; nothing if it is to be skipped. Throws if that would
  // replace something that it must not.
  std::vector<Target> targets(size_t input) const;

  // Whole or not at all, Ctrl+C included. Any thread may call it.
  void write(const Path& path, std::string_view text) const;

 private:
  void choose_place(const std::string& output, const Inputs& inputs);
  void choose_formats();
  bool is_input(const Path& path) const;

  const TranscribeArguments& arguments_;
  std::vector<std::string> formats_;
  Path folder_;
  Path file_;
  std::vector<Path> stems_;                  // in the folder, for each input
  std::multimap<uint64_t, Path> protected_;  // by size

  mutable std::mutex mutex_;
  mutable std::set<Path> tidied_;  // folders that have been cleared of what killed runs left
};

}  // namespace harken::app
