find_package(CLI11 2.1 REQUIRED)
find_path(PORTAUDIO_HEADERS portaudio.h)
if(NOT PORTAUDIO_HEADERS)
  message(FATAL_ERROR "portaudio.h was not found. On Debian or Ubuntu, install portaudio19-dev.")
endif()

add_executable(
  harken_program
  bench.cpp
  console.cpp
  doctor.cpp
  inputs.cpp
  interruption.cpp
  listen.cpp
  main.cpp
  microphone.cpp
  models.cpp
  options.cpp
  outputs.cpp
  serve.cpp
  transcribe.cpp)
target_include_directories(harken_program PRIVATE ${PROJECT_SOURCE_DIR}/apps)
target_include_directories(harken_program SYSTEM PRIVATE ${PORTAUDIO_HEADERS})
# harken_base lends its files, which reach long paths on Windows as the library does.
target_link_libraries(harken_program PRIVATE harken_for_programs harken_base harken_server
                                             CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(harken_program PROPERTIES OUTPUT_NAME harken)
# Parsing options is not worth the minute that optimising CLI11 takes.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O1)
if(WIN32)
  target_sources(harken_program PRIVATE system_windows.cpp)
  find_library(PORTAUDIO_LIBRARY portaudio REQUIRED)
  target_link_libraries(harken_program PRIVATE shlwapi ${PORTAUDIO_LIBRARY} winmm)
  target_link_options(harken_program PRIVATE -municode)
else()
  target_sources(harken_program PRIVATE system_posix.cpp)
  target_link_libraries(harken_program PRIVATE ${CMAKE_DL_LIBS})
endif()
install(TARGETS harken_program)
