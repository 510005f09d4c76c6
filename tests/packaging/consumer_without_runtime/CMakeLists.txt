# Links the package as Microsoft's tools do, with LLVM's stand-ins for them. Linux has no copy of
# Microsoft's C library, so the program uses none.
cmake_minimum_required(VERSION 3.22)
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_C_COMPILER clang)
set(CMAKE_C_COMPILER_TARGET x86_64-pc-windows-msvc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(consumer C)

find_package(harken REQUIRED)
set(CMAKE_C_STANDARD_LIBRARIES "")
add_executable(status status.c)
target_link_libraries(status PRIVATE harken::harken)
target_link_options(status PRIVATE LINKER:/nodefaultlib,/entry:start)
