#include "base/own_folder.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#include <link.h>
#endif

namespace harken {
namespace {

const char kLandmark = 0;

}  // namespace

#ifdef _WIN32

Path own_folder() {
  constexpr DWORD kByAddress =
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE module = nullptr;
  if (GetModuleHandleExA(kByAddress, &kLandmark, &module) == 0) return {};
  std::wstring name(32768, L'\0');  // the longest path there is
  name.resize(GetModuleFileNameW(module, name.data(), static_cast<DWORD>(name.size())));
  return Path(name).parent_path();
}

#else

Path own_folder() {
  Dl_info symbol;
  link_map* module = nullptr;
  if (dladdr1(&kLandmark, &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) {
    return {};
  }
  const bool is_program = *module->l_name == '\0';
  std::error_code ignored;
  return std::filesystem::canonical(is_program ? "/proc/self/exe" : module->l_name, ignored)
      .parent_path();
}

#endif

}  // namespace harken
