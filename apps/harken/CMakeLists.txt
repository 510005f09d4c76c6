find_package(CLI11 2.1 REQUIRED)

add_executable(harken_program bench.cpp console.cpp doctor.cpp main.cpp models.cpp transcribe.cpp)
target_include_directories(harken_program PRIVATE ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(harken_program PRIVATE harken_for_programs CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(harken_program PROPERTIES OUTPUT_NAME harken)
# Parsing options is not worth the minute that optimising CLI11 takes.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O1)
if(WIN32)
  target_sources(harken_program PRIVATE system_windows.cpp)
  # Wildcards need folders listed as the library would, long paths included.
  target_link_libraries(harken_program PRIVATE harken_base shlwapi)
  target_link_options(harken_program PRIVATE -municode)
else()
  target_sources(harken_program PRIVATE system_posix.cpp)
endif()
install(TARGETS harken_program)
