// Binds an archive's program to libharken.dll before main. Windows' own loader would not look
// behind a link to the program, and from PowerShell it ends with no message when a DLL is missing.
#include <windows.h>

#include <cstdio>
#include <cstdlib>
#include <string>

// Each function of the API is a jump through a pointer, just as in an import library.
#define HARKEN_FUNCTION(name) \
  extern "C" {                \
  FARPROC name##_address;     \
  }                           \
  asm(".text\n.globl " #name "\n" #name ": jmp *" #name "_address(%rip)");
#include "harken_functions.inc"
#undef HARKEN_FUNCTION

namespace {

[[noreturn]] void give_up(const char* cause) {
  std::fprintf(stderr,
               "harken: error: %s. Unpack the whole archive, and keep the program beside its "
               "libharken.dll; to run it from anywhere, add that folder to PATH.\n",
               cause);
  std::exit(1);
}

// With links followed, and ending in a backslash.
std::wstring program_folder() {
  constexpr DWORD kLongestPath = 32768;
  std::wstring name(kLongestPath, 0);
  GetModuleFileNameW(nullptr, name.data(), kLongestPath);
  HANDLE file = CreateFileW(name.c_str(), 0, FILE_SHARE_READ, nullptr, OPEN_EXISTING, 0, nullptr);
  // Some RAM disks and shared folders cannot say, and leave the name as it is.
  GetFinalPathNameByHandleW(file, name.data(), kLongestPath, FILE_NAME_NORMALIZED);
  CloseHandle(file);
  name.resize(name.rfind(L'\\', name.find(L'\0')) + 1);
  return name;
}

[[gnu::constructor]] void load_library() {
  const std::wstring path = program_folder() + L"libharken.dll";
  HMODULE library = LoadLibraryExW(path.c_str(), nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  if (library == nullptr) give_up("libharken.dll is missing from the program's folder, or damaged");
#define HARKEN_FUNCTION(name)                      \
  name##_address = GetProcAddress(library, #name); \
  if (name##_address == nullptr)                   \
    give_up("libharken.dll is older than the program: it lacks " #name);
#include "harken_functions.inc"
}

}  // namespace
