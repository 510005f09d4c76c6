find_path(BOOST_HEADERS boost/beast/websocket.hpp)
if(NOT BOOST_HEADERS)
  message(FATAL_ERROR "Boost's headers were not found. On Debian or Ubuntu, install libboost-dev.")
endif()

set(types .html text/html .css text/css .js text/javascript .svg image/svg+xml)
set(entries "")
foreach(name index.html style.css icon.svg app.js api.js recorder.js capture.js transcript.js words.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
  file(READ page/${name} content)
  cmake_path(GET name EXTENSION extension)
  list(FIND types ${extension} index)
  math(EXPR index "${index} + 1")
  list(GET types ${index} type)
  string(REPLACE index.html "" path ${name})
  string(APPEND entries "{\"/${path}\", \"${type}; charset=utf-8\", R\"page(${content})page\"},\n")
endforeach()
file(CONFIGURE OUTPUT page.cpp @ONLY CONTENT [[
#include "server/page.h"
std::span<const harken::server::PageFile> harken::server::page_files() {
  static constexpr PageFile kFiles[] = {@entries@};
  return kFiles;
}
]])

add_library(
  harken_server STATIC
  api_error.cpp
  deltas.cpp
  form.cpp
  guard.cpp
  listener.cpp
  metrics.cpp
  realtime.cpp
  realtime_items.cpp
  service.cpp
  session_settings.cpp
  transcript_json.cpp
  transcription.cpp
  wire_audio.cpp
  wishes.cpp
  workers.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
target_include_directories(harken_server PUBLIC ${PROJECT_SOURCE_DIR}/apps ${PROJECT_SOURCE_DIR}/include)
target_include_directories(harken_server SYSTEM PRIVATE ${BOOST_HEADERS})
target_link_libraries(harken_server PUBLIC harken_base nlohmann_json::nlohmann_json Threads::Threads)
# Its time goes to the system and the model, so more optimising would only make it larger.
target_compile_options(harken_server PRIVATE $<$<CONFIG:Release>:-O2>)
if(WIN32)
  target_link_libraries(harken_server PRIVATE ws2_32 mswsock)
  set_source_files_properties(listener.cpp PROPERTIES COMPILE_OPTIONS -Wa,-mbig-obj)
endif()
