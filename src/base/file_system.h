// What each system does in its own way, for files.cpp. On Windows, std::filesystem stops at 260
// characters and mistakes \\server\share for a local path, so Win32 is called instead.
#pragma once

#include <system_error>

#include "base/files.h"

namespace harken::file_system {

// Null, with errno set, on failure.
std::FILE* open(const Path& path, const char* mode);
// A new file to write, which is held until it is closed or its process dies, and can be renamed
// meanwhile. It fails as open() does; after EEXIST, another name will do.
std::FILE* create_held(const Path& path);
void remove_unless_held(const Path& path);
FileStatus status(const Path& path);
// In any order.
std::vector<Path> entries(const Path& folder);
Path absolute(const Path& path);

std::error_code create_folders(const Path& folder);
std::error_code rename(const Path& from, const Path& to);
std::error_code remove_all(const Path& path);

#ifdef _WIN32
// The \\?\ form of a path, which has no limit of 260 characters whatever the system's settings.
std::wstring extended(const Path& path);
#endif

}  // namespace harken::file_system
