add_subdirectory(reference)
add_subdirectory(cpu)
add_subdirectory(cuda)

add_library(harken_devices STATIC device_choice.cpp)
target_link_libraries(harken_devices PUBLIC harken_base PRIVATE harken_cpu harken_cuda)
