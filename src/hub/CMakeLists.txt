find_package(CURL 7.68 REQUIRED)

add_library(
  harken_hub STATIC
  catalogue.cpp
  certificates.cpp
  disk.cpp
  failure_memory.cpp
  http.cpp
  model_store.cpp
  pull.cpp
  repository.cpp
  settings.cpp
  whisper_files.cpp)
target_link_libraries(
  harken_hub
  PUBLIC harken_base
  PRIVATE CURL::libcurl nlohmann_json::nlohmann_json)
set_source_files_properties(http.cpp PROPERTIES COMPILE_DEFINITIONS
                                                HARKEN_USER_AGENT="harken/${PROJECT_VERSION}")
