# Stand-ins for the programs of FunASR's llama.cpp runtime. docs/from-funasr.md describes them.
add_library(llama_funasr OBJECT common.cpp recognizer.cpp ../harken/interruption.cpp)
target_include_directories(llama_funasr PUBLIC ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(llama_funasr PUBLIC harken_for_programs harken_base)
if(WIN32)
  target_sources(llama_funasr PRIVATE ../harken/system_windows.cpp)
  target_link_libraries(llama_funasr PUBLIC shlwapi)
  target_link_options(llama_funasr INTERFACE -municode)
else()
  target_sources(llama_funasr PRIVATE ../harken/system_posix.cpp)
endif()

foreach(name sensevoice paraformer vad)
  add_executable(llama-funasr-${name} ${name}.cpp)
  target_link_libraries(llama-funasr-${name} PRIVATE llama_funasr harken_for_programs)
  install(TARGETS llama-funasr-${name} OPTIONAL) # a build may have named its targets
endforeach()
