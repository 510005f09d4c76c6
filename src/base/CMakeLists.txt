add_library(harken_base STATIC files.cpp host.cpp thread_pool.cpp)
target_include_directories(harken_base PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(harken_base PUBLIC Threads::Threads)
