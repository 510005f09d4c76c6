#include <fcntl.h>
#include <io.h>
#include <shlwapi.h>
#include <windows.h>

#include <algorithm>
#include <cerrno>

#include "base/files.h"
#include "harken/system.h"

namespace harken::app {
namespace {

HANDLE handle_of(std::FILE* stream) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
}

bool has_wildcard(const Path& path) {
  const std::wstring& text = path.native();
  return text.find_first_of(L"*?", text.starts_with(LR"(\\?\)") ? 4 : 0) != std::wstring::npos;
}

// The C library's expansion would also take option values, and FindFirstFile also matches 8.3
// names, so that *1.wav finds most long names.
std::vector<Path> matches(const Path& pattern) {
  if (!has_wildcard(pattern) || !pattern.has_relative_path()) return {pattern};
  std::wstring wanted = pattern.filename().native();
  std::ranges::replace(wanted, L';', L'?');  // which would separate two patterns
  std::vector<Path> found;
  for (const Path& folder : matches(pattern.parent_path())) {
    for (const Path& entry : folder_entries(folder.empty() ? "." : folder)) {
      if (PathMatchSpecW(entry.filename().c_str(), wanted.c_str())) {
        found.push_back(folder / entry.filename());
      }
    }
  }
  return found;
}

// Like a signal on Linux. The default handler would run the libraries' clean-up after killing
// threads that may hold their locks, and Wine's reports success.
BOOL WINAPI on_interruption(DWORD /*event*/) {
  if (stop_gracefully()) return TRUE;
  await_uninterrupted_work();
  return TerminateProcess(GetCurrentProcess(), STATUS_CONTROL_C_EXIT);
}

}  // namespace

std::vector<std::string> expand_wildcards(const std::vector<std::string>& names) {
  std::vector<std::string> expanded;
  for (const std::string& name : names) {
    const std::vector<Path> found = matches(path_from_utf8(name));
    if (found.empty()) expanded.push_back(name);
    for (const Path& path : found) expanded.push_back(to_utf8(path));
  }
  return expanded;
}

void prepare_for_many_clients() {}

// _isatty would also say yes to NUL.
bool is_terminal(std::FILE* stream) {
  DWORD mode = 0;
  return GetConsoleMode(handle_of(stream), &mode) != 0;
}

bool write_text(std::FILE* stream, std::string_view text) {
  if (!is_terminal(stream)) {
    return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
           std::fflush(stream) == 0;
  }
  // Changing the console's code page instead would outlast a program that is interrupted.
  const int size = static_cast<int>(text.size());
  std::wstring wide(text.size(), 0);
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  DWORD written = 0;
  if (wide.empty() ||
      WriteConsoleW(handle_of(stream), wide.data(), wide.size(), &written, nullptr)) {
    return true;
  }
  errno = EIO;
  return false;
}

}  // namespace harken::app

int wmain(int count, wchar_t** arguments) {
  for (std::FILE* stream : {stdin, stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
  SetConsoleCtrlHandler(harken::app::on_interruption, TRUE);
  std::vector<std::string> words;
  for (int i = 1; i < count; ++i) words.push_back(harken::to_utf8(arguments[i]));
  return harken::app::run(words);
}
