find_package(CLI11 2.1 REQUIRED)

# Tests make their models with this, too.
add_library(harken_seeding STATIC seed/gguf_writer.cpp seed/paraformer.cpp seed/sanm_writer.cpp
                                  seed/seeded_tensor.cpp seed/sensevoice.cpp seed/whisper.cpp)
target_include_directories(harken_seeding PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(harken_seeding PUBLIC harken_models)

add_executable(harken-seed seed/main.cpp)
target_link_libraries(harken-seed PRIVATE harken_seeding CLI11::CLI11)
set_source_files_properties(seed/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(harken-stages stages.cpp)
target_link_libraries(harken-stages PRIVATE harken_devices harken_models)
