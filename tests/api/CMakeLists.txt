harken_add_test(api_test
                SOURCES api_test.cpp auto_model_test.cpp live_test.cpp llama_funasr_test.cpp
                        many_inputs_test.cpp program_test.cpp properties_test.cpp
                        segments_test.cpp
                LIBRARIES harken harken_fake_hub harken_seeding)
target_compile_definitions(api_test PRIVATE HARKEN_PROGRAM="$<TARGET_FILE:harken_program>"
                                            HARKEN_EXAMPLE="$<TARGET_FILE:header_example>")
add_dependencies(api_test harken_program header_example llama-funasr-paraformer
                 llama-funasr-sensevoice llama-funasr-vad)

# The example that opens harken.h, compiled as C.
set(header ${PROJECT_SOURCE_DIR}/include/harken.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} text)
string(REGEX MATCH "( \\*   [^\n]*\n)+" example "${text}")
string(REPLACE " *   " "  " example "${example}")
file(CONFIGURE OUTPUT header_example.c
     CONTENT "#include <stdio.h>\n#include <harken.h>\nint main(void) {\n${example}}\n")
add_executable(header_example ${CMAKE_CURRENT_BINARY_DIR}/header_example.c)
target_link_libraries(header_example PRIVATE harken)
target_compile_options(header_example PRIVATE -std=c99 -pedantic)
