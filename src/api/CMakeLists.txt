add_library(harken_api OBJECT audio_api.cpp boundary.cpp live_api.cpp model_api.cpp
                              result_api.cpp stages_api.cpp store_api.cpp transcribe_api.cpp)
target_include_directories(harken_api PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(harken_api PRIVATE harken_pipeline)
set_source_files_properties(boundary.cpp PROPERTIES COMPILE_DEFINITIONS
                                                    HARKEN_VERSION="${PROJECT_VERSION}")

add_library(harken_static STATIC $<TARGET_OBJECTS:harken_api>)
add_library(harken SHARED $<TARGET_OBJECTS:harken_api>)
add_library(harken::harken ALIAS harken)
foreach(library harken harken_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE harken_pipeline)
endforeach()
set_target_properties(harken PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# Only the header's functions are exported, whatever the static dependencies would add.
if(WIN32)
  harken_list_functions(exports.def "LIBRARY libharken.dll\nEXPORTS\n" "\\1")
  target_sources(harken PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/exports.def)
else()
  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: harken_*; local: *; };\n")
  target_link_options(harken PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map
                      $<$<BOOL:${HARKEN_ARCHIVE}>:LINKER:--no-undefined,--gc-sections>)
endif()
