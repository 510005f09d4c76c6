# find_package(harken) gives the shared library harken::harken, with harken.h and harken.hpp.
include("${CMAKE_CURRENT_LIST_DIR}/harken-targets.cmake")

# Microsoft's linker has an import library of its own, beside MinGW's.
if(MSVC OR "MSVC" STREQUAL "${CMAKE_C_SIMULATE_ID}" OR "MSVC" STREQUAL "${CMAKE_CXX_SIMULATE_ID}")
  set_target_properties(harken::harken PROPERTIES IMPORTED_IMPLIB_RELEASE
                                                  "${CMAKE_CURRENT_LIST_DIR}/../../harken.lib")
endif()
