#include "harken/outputs.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/error.h"
#include "harken/system.h"

namespace harken::app {
namespace {

// Windows and macOS take names that differ only in case for the same.
std::string key_of(const Path& path) { return ascii_lowercase(to_utf8(path)); }

// The label without its extension; then with it; then with more and more of the folders above it.
Path stem_of(const InputFile& input, int detail) {
  if (detail == 0) return Path(input.label).replace_extension();
  Path above = absolute_path(path_from_utf8(input.name)).lexically_normal();
  for (auto part = input.label.begin(); part != input.label.end(); ++part) {
    above = above.parent_path();
  }
  Path stem = input.label;
  for (; detail > 1 && above.has_relative_path(); --detail, above = above.parent_path()) {
    stem = above.filename() / stem;
  }
  return stem;
}

// The shortest stems that tell all the inputs apart.
std::vector<Path> choose_stems(const std::vector<InputFile>& inputs) {
  constexpr int kMostDetail = 4;
  std::vector<int> details(inputs.size());
  std::vector<Path> stems;
  stems.reserve(inputs.size());
  for (const InputFile& input : inputs) stems.push_back(stem_of(input, 0));
  for (bool has_clash = true; has_clash;) {
    has_clash = false;
    std::map<std::string, std::vector<size_t>> users;
    for (size_t i = 0; i < inputs.size(); ++i) users[key_of(stems[i])].push_back(i);
    for (const auto& [stem, group] : users) {
      for (size_t place = 0; group.size() > 1 && place < group.size(); ++place) {
        const size_t i = group[place];
        has_clash = true;
        if (++details[i] <= kMostDetail) {
          stems[i] = stem_of(inputs[i], details[i]);
        } else {
          stems[i] = Path(inputs[i].label) += concat('.', i + 1, '-', details[i] - kMostDetail);
        }
      }
    }
  }
  return stems;
}

bool is_format(const std::string& name) {
  return harken_check_format(name.c_str(), nullptr) == HARKEN_OK;
}

}  // namespace

Outputs::Outputs(const TranscribeArguments& arguments, const Inputs& inputs)
    : arguments_(arguments) {
  choose_place(arguments.output, inputs);
  choose_formats();
  if (!are_files()) {
    const bool is_one_line =
        formats_[0] == "json" || (formats_[0] == "txt" && !arguments.split_channels);
    if (formats_.size() > 1 || (inputs.files.size() > 1 && !is_one_line)) {
      throw UsageError("these results would run together on standard output. Add -o FOLDER.");
    }
    return;
  }

  if (!folder_.empty()) stems_ = choose_stems(inputs.files);
  std::vector<std::string> names = {arguments.request.hotwords_file};
  for (const InputFile& input : inputs.files) names.push_back(input.name);
  for (const std::string& name : names) {
    const Path path = path_from_utf8(name);
    if (is_file(path)) protected_.emplace(file_bytes(path), path);
  }

  // Now, rather than after an hour's work.
  const Path first = folder_.empty() ? file_ : folder_ / "harken";
  if (first.has_parent_path()) make_folders(first.parent_path());
  const Uninterrupted guard;
  const AtomicFile trial(first);
}

void Outputs::choose_place(const std::string& output, const Inputs& inputs) {
  if (output.empty() || output == "-") return;
  const Path path = path_from_utf8(output);
  const FileKind kind = file_status(path).kind;
  if (kind == FileKind::kOther) {
    throw UsageError(in_quotes(path) + " is neither a file nor a folder. To write to a device or " +
                     "a pipe, leave out -o and redirect standard output.");
  }
  const std::string extension = key_of(path.extension());
  const bool is_one = inputs.files.size() == 1 && !inputs.has_folder;
  const bool names_format = extension.size() > 1 && is_format(extension.substr(1));
  if (kind == FileKind::kFolder ||
      (kind == FileKind::kMissing && !names_format && (!is_one || extension.empty()))) {
    folder_ = path;
    return;
  }
  if (!is_one) {
    throw UsageError(in_quotes(path) + " names one file, but there are several inputs. Give -o a " +
                     "folder.");
  }
  file_ = path;
  if (names_format) formats_ = {extension.substr(1)};
}

void Outputs::choose_formats() {
  const std::set<std::string> asked(arguments_.formats.begin(), arguments_.formats.end());
  if (!file_.empty()) {
    const bool agree =
        formats_.empty() ? asked.size() == 1 : asked.empty() || asked == std::set{formats_[0]};
    if (!agree) {
      throw UsageError("the format of " + in_quotes(file_) +
                       " is in doubt. End its name in .txt, " +
                       ".json, .srt, .vtt or .tsv, or give one --format that fits it, or give -o " +
                       "a folder.");
    }
  }
  if (!asked.empty()) formats_.assign(asked.begin(), asked.end());
  if (formats_.empty()) formats_ = {"txt"};
}

bool Outputs::is_input(const Path& path) const {
  const auto [first, last] = protected_.equal_range(file_bytes(path));
  return std::any_of(first, last, [&](const auto& input) {
    std::error_code ignored;
    return std::filesystem::equivalent(path, input.second, ignored) ||
           absolute_path(path).lexically_normal() == absolute_path(input.second).lexically_normal();
  });
}

std::vector<Target> Outputs::targets(size_t input) const {
  std::vector<Target> targets;
  for (const std::string& format : formats_) {
    Path path = file_;
    if (!folder_.empty()) (path = folder_ / stems_[input]) += "." + format;
    if (!path.empty() && path_exists(path)) {
      if (!is_file(path) || is_input(path)) {
        fail(ErrorCode::kFile, "cannot write ", in_quotes(path), ": it is ",
             is_file(path) ? "one of the inputs" : "not a file", ". Choose another -o.");
      }
      if (arguments_.skip_existing) continue;
      if (!arguments_.overwrite) {
        fail(ErrorCode::kFile, in_quotes(path), " exists already. --overwrite replaces it, and ",
             "--skip-existing keeps it.");
      }
    }
    targets.push_back({format, path});
  }
  return targets;
}

void Outputs::write(const Path& path, std::string_view text) const {
  if (path.has_parent_path()) make_folders(path.parent_path());
  std::unique_lock lock(mutex_);
  const bool is_first = tidied_.insert(path.parent_path()).second;
  lock.unlock();
  const Uninterrupted guard;
  AtomicFile file(path, is_first ? AtomicFile::kRemoveAbandoned : AtomicFile::kLeaveOthers);
  file.write(text);
  file.commit();
}

}  // namespace harken::app
