# A project of its own, which builds one toolkit's kernel set and nothing else.
cmake_minimum_required(VERSION 3.22)
project(harken_kernels NONE)

include(${CMAKE_CURRENT_SOURCE_DIR}/../../../../cmake/CudaKernels.cmake)
harken_add_kernel_set(kernel_set ${PROJECT_BINARY_DIR})
if(NOT kernel_set)
  message(FATAL_ERROR "A kernel set needs nvcc. Name it with -DCMAKE_CUDA_COMPILER.")
endif()
add_custom_target(kernel_set ALL DEPENDS ${kernel_set})
