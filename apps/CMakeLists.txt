# What a program links to reach the API. In a source build each program is a single file. In an
# archive they share the library, so that the kernels are there once.
if(NOT HARKEN_ARCHIVE)
  add_library(harken_for_programs ALIAS harken_static)
elseif(WIN32)
  harken_list_functions(harken_functions.inc "" "HARKEN_FUNCTION(\\1)")
  add_library(harken_for_programs OBJECT load_library_windows.cpp)
  target_include_directories(harken_for_programs PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                 PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(harken_for_programs harken)
else()
  add_library(harken_for_programs ALIAS harken)
  # The others are for a program that was copied with its library, or into a prefix's bin/.
  set(CMAKE_INSTALL_RPATH $ORIGIN/lib $ORIGIN $ORIGIN/../lib)
  add_link_options(LINKER:--enable-new-dtags,--gc-sections)
endif()

add_subdirectory(server)
add_subdirectory(harken)
add_subdirectory(llama-funasr)
