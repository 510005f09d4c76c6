# What `cmake --install` installs, and so what an archive holds.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/harken)
install(TARGETS harken EXPORT harken INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/harken.h include/harken.hpp TYPE INCLUDE)
install(FILES LICENSE THIRD_PARTY.md TYPE DOC)

install(EXPORT harken NAMESPACE harken:: FILE harken-targets.cmake DESTINATION ${package_folder})
# Until 1.0, a minor version may break the API.
write_basic_package_version_file(harken-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/harken-config.cmake ${PROJECT_BINARY_DIR}/harken-config-version.cmake
        DESTINATION ${package_folder})

if(HARKEN_ARCHIVE AND WIN32)
  find_program(HARKEN_DLLTOOL llvm-dlltool REQUIRED)
  set(exports ${PROJECT_BINARY_DIR}/src/api/exports.def)
  add_custom_command(OUTPUT harken.lib DEPENDS ${exports}
                     COMMAND ${HARKEN_DLLTOOL} -m i386:x86-64 -d ${exports} -l harken.lib VERBATIM)
  add_custom_target(msvc_import_library ALL DEPENDS harken.lib)
  install(FILES ${PROJECT_BINARY_DIR}/harken.lib TYPE LIB)
endif()
