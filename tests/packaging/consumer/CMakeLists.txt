# A user's project, which knows Harken only as an installed package.
cmake_minimum_required(VERSION 3.22)
project(consumer C CXX)

find_package(harken REQUIRED)
set(CMAKE_CXX_STANDARD 20)
# A generator expression keeps Visual Studio from adding a folder for the configuration.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}>)
add_executable(from_c from_c.c)
add_executable(from_cpp from_cpp.cpp)
target_link_libraries(from_c PRIVATE harken::harken)
target_link_libraries(from_cpp PRIVATE harken::harken)
if(WIN32)
  add_custom_command(TARGET from_c POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy
                     $<TARGET_RUNTIME_DLLS:from_c> $<TARGET_FILE_DIR:from_c> VERBATIM)
endif()
