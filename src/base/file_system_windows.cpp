#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <cerrno>

#include "base/file_system.h"

namespace harken::file_system {
namespace {

// As an errno value where there is one, because Windows words its own in the ANSI code page.
std::error_code error_unless(bool succeeded) {
  if (succeeded) return {};
  const std::error_code error(static_cast<int>(GetLastError()), std::system_category());
  const std::error_condition portable = error.default_error_condition();
  return {portable.value(), portable.category()};
}

std::chrono::system_clock::time_point to_time(FILETIME time) {
  using Ticks = std::chrono::duration<int64_t, std::ratio<1, 10'000'000>>;
  constexpr std::chrono::sys_days kStart = std::chrono::year(1601) / 1 / 1;
  return kStart + Ticks(int64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime);
}

}  // namespace

Path absolute(const Path& path) {
  std::wstring whole(GetFullPathNameW(path.c_str(), 0, nullptr, nullptr), 0);
  whole.resize(GetFullPathNameW(path.c_str(), whole.size(), whole.data(), nullptr));
  return whole.empty() ? path : Path(whole);
}

std::wstring extended(const Path& path) {
  // Windows takes this form literally, so slashes and dots are resolved first.
  const std::wstring whole = file_system::absolute(path).native();
  if (whole.empty() || whole.starts_with(LR"(\\?\)") || whole.starts_with(LR"(\\.\)")) return whole;
  return whole.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + whole.substr(1) : LR"(\\?\)" + whole;
}

std::FILE* open(const Path& path, const char* mode) {
  std::FILE* file = _wfopen(extended(path).c_str(), Path(mode).c_str());
  if (file == nullptr && errno == EINVAL) errno = ENOENT;  // no file can have a name such as *.wav
  return file;
}

std::FILE* create_held(const Path& path) {
  HANDLE file =
      CreateFileW(extended(path).c_str(), GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_DELETE,
                  nullptr, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE) {
    const DWORD cause = GetLastError();
    errno = cause == ERROR_FILE_EXISTS                                     ? EEXIST
            : cause == ERROR_DISK_FULL                                     ? ENOSPC
            : cause == ERROR_PATH_NOT_FOUND || cause == ERROR_INVALID_NAME ? ENOENT
                                                                           : EACCES;
    return nullptr;
  }
  return _fdopen(_open_osfhandle(reinterpret_cast<intptr_t>(file), _O_WRONLY | _O_BINARY), "wb");
}

// It opens the file only if no one else has.
void remove_unless_held(const Path& path) {
  HANDLE file = CreateFileW(extended(path).c_str(), DELETE, 0, nullptr, OPEN_EXISTING,
                            FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT, nullptr);
  if (file != INVALID_HANDLE_VALUE) CloseHandle(file);
}

FileStatus status(const Path& path) {
  const std::wstring name = extended(path);
  // Opening a pipe to look at it would use up its one connection.
  if (name.starts_with(LR"(\\.\)")) return {.kind = FileKind::kOther};
  // Only an open handle describes what a link points to, as in Hugging Face's own cache.
  HANDLE file = CreateFileW(name.c_str(), 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                            nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (file == INVALID_HANDLE_VALUE) return {};
  BY_HANDLE_FILE_INFORMATION facts;
  const bool is_on_disk = GetFileInformationByHandle(file, &facts);
  CloseHandle(file);
  if (!is_on_disk) return {.kind = FileKind::kOther};
  const auto modified = to_time(facts.ftLastWriteTime);
  if (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) return {FileKind::kFolder, 0, modified};
  return {FileKind::kFile, uint64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow, modified};
}

std::vector<Path> entries(const Path& folder) {
  std::vector<Path> found;
  WIN32_FIND_DATAW entry;
  HANDLE search = FindFirstFileW(extended(folder / "*").c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) return found;
  do {
    const std::wstring_view name = entry.cFileName;
    if (name != L"." && name != L"..") found.push_back(folder / name);
  } while (FindNextFileW(search, &entry));
  FindClose(search);
  return found;
}

std::error_code create_folders(const Path& folder) {
  if (is_folder(folder)) return {};
  // If this fails, so does the next step.
  if (folder.has_relative_path() && folder.has_parent_path()) create_folders(folder.parent_path());
  const std::error_code error = error_unless(CreateDirectoryW(extended(folder).c_str(), nullptr));
  return is_folder(folder) ? std::error_code() : error;  // another process may have been first
}

std::error_code rename(const Path& from, const Path& to) {
  return error_unless(
      MoveFileExW(extended(from).c_str(), extended(to).c_str(), MOVEFILE_REPLACE_EXISTING));
}

std::error_code remove_all(const Path& path) {
  const std::wstring name = extended(path);
  const DWORD attributes = GetFileAttributesW(name.c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES) {
    const DWORD cause = GetLastError();
    return error_unless(cause == ERROR_FILE_NOT_FOUND || cause == ERROR_PATH_NOT_FOUND);
  }
  if (!(attributes & FILE_ATTRIBUTE_DIRECTORY)) return error_unless(DeleteFileW(name.c_str()));
  if (!(attributes & FILE_ATTRIBUTE_REPARSE_POINT)) {
    for (const Path& entry : entries(path)) {
      if (const std::error_code error = file_system::remove_all(entry)) return error;
    }
  }
  return error_unless(RemoveDirectoryW(name.c_str()));
}

}  // namespace harken::file_system
