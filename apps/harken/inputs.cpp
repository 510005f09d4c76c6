#include "harken/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/ascii.h"
#include "harken.h"

namespace harken::app {
namespace {

bool has_media_extension(const Path& file) {
  static constexpr std::string_view kExtensions[] = {
      ".3gp", ".aac", ".ac3", ".aif",  ".aiff", ".amr", ".ape", ".avi", ".caf",  ".flac",
      ".flv", ".m4a", ".m4b", ".m4v",  ".mka",  ".mkv", ".mov", ".mp2", ".mp3",  ".mp4",
      ".mpg", ".oga", ".ogg", ".opus", ".w64",  ".wav", ".wma", ".wmv", ".webm", ".mpeg"};
  return std::ranges::count(kExtensions, ascii_lowercase(to_utf8(file.extension()))) > 0;
}

bool is_link(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_symlink(path, ignored);
}

bool is_forbidden(const Path& folder) {
  std::error_code error;
  const std::filesystem::directory_iterator entries(folder, error);
  return error == std::errc::permission_denied;
}

void add_folder(Inputs& inputs, const Path& folder, const Path& label) {
  // It may hold recordings, so it is reported as an input that cannot be opened.
  if (is_forbidden(folder)) inputs.files.push_back({to_utf8(folder), label / "folder"});
  for (const Path& entry : folder_entries(folder)) {
    const Path name = entry.filename();
    const Path path = folder / name;
    const FileStatus status = file_status(path);
    // Hidden files include the "._talk.wav" that macOS leaves beside each recording.
    const bool is_hidden = to_utf8(name).starts_with('.');
    if (status.kind == FileKind::kFolder) {
      if (!is_hidden && !is_link(path)) add_folder(inputs, path, label / name);
    } else if (!is_hidden && status.kind != FileKind::kOther &&
               (has_media_extension(name) || holds_sound(path))) {
      inputs.files.push_back({to_utf8(path), label / name, status.bytes});
    } else {
      ++inputs.skipped;
    }
  }
}

}  // namespace

bool holds_sound(const Path& file) {
  harken_audio* audio = nullptr;
  const bool opens = harken_audio_open_file(to_utf8(file).c_str(), &audio) == HARKEN_OK;
  harken_audio_free(audio);
  return opens;
}

Inputs gather_inputs(const std::vector<std::string>& names) {
  Inputs inputs;
  for (const std::string& name : names) {
    const Path path = path_from_utf8(name);
    if (name == "-") {
      inputs.files.push_back({name, "stdin"});
    } else if (is_folder(path)) {
      inputs.has_folder = true;
      add_folder(inputs, path, {});
    } else {
      inputs.files.push_back({name, path.filename(), file_bytes(path)});
    }
  }
  return inputs;
}

int64_t read_standard_input(void* /*user_data*/, void* buffer, size_t size) {
  int64_t count = 0;
  do {
    count = read(STDIN_FILENO, buffer, static_cast<unsigned>(std::min<size_t>(size, 1 << 20)));
  } while (count < 0 && errno == EINTR);
  return count;
}

}  // namespace harken::app
