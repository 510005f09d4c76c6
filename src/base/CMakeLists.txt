find_package(FFmpeg REQUIRED)

add_library(harken_base STATIC checksum.cpp files.cpp host.cpp own_folder.cpp thread_pool.cpp)
target_sources(harken_base PRIVATE file_system_$<IF:$<PLATFORM_ID:Windows>,windows,posix>.cpp)
target_include_directories(harken_base PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(harken_base PUBLIC Threads::Threads PRIVATE FFmpeg::avutil ${CMAKE_DL_LIBS})
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC spills AVX registers with aligned moves to a stack that Windows aligns to 16 bytes.
  target_compile_options(harken_base PUBLIC -Wa,-muse-unaligned-vector-move)
endif()
