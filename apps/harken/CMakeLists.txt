find_package(CLI11 2.1 REQUIRED)

add_executable(
  harken_program
  bench.cpp
  console.cpp
  doctor.cpp
  inputs.cpp
  interruption.cpp
  main.cpp
  models.cpp
  options.cpp
  outputs.cpp
  transcribe.cpp)
target_include_directories(harken_program PRIVATE ${PROJECT_SOURCE_DIR}/apps)
# harken_base lends its files, which reach long paths on Windows as the library does.
target_link_libraries(harken_program PRIVATE harken_for_programs harken_base CLI11::CLI11
                                             nlohmann_json::nlohmann_json)
set_target_properties(harken_program PROPERTIES OUTPUT_NAME harken)
# Parsing options is not worth the minute that optimising CLI11 takes.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O1)
if(WIN32)
  target_sources(harken_program PRIVATE system_windows.cpp)
  target_link_libraries(harken_program PRIVATE shlwapi)
  target_link_options(harken_program PRIVATE -municode)
else()
  target_sources(harken_program PRIVATE system_posix.cpp)
endif()
install(TARGETS harken_program)
