include(CudaKernels)

add_library(
  harken_cuda STATIC
  card_choice.cpp
  card_facts.cpp
  cuda_backend.cpp
  decoder.cpp
  device.cpp
  driver.cpp
  kernel_set.cpp
  plans.cpp
  products.cpp
  staging.cpp)
target_link_libraries(harken_cuda PUBLIC harken_base PRIVATE nlohmann_json::nlohmann_json
                                                             ${CMAKE_DL_LIBS})
harken_embed_kernels(harken_cuda ${CMAKE_CURRENT_SOURCE_DIR}/embedded_kernels.cpp.in)
