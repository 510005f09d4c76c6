add_subdirectory(reference)
add_subdirectory(cpu)
add_subdirectory(cuda)

add_library(harken_devices STATIC device_choice.cpp diagnosis.cpp diagnosis_text.cpp self_test.cpp)
target_link_libraries(
  harken_devices
  PUBLIC harken_base nlohmann_json::nlohmann_json
  PRIVATE harken_cpu harken_cuda harken_reference harken_weights)
