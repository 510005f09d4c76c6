harken_add_test(cuda_test SOURCES images_test.cpp kernel_set_test.cpp plans_test.cpp
                LIBRARIES harken_cuda nlohmann_json::nlohmann_json)

get_filename_component(nvcc_folder "${HARKEN_NVCC}" DIRECTORY)
get_filename_component(named_folder "${CMAKE_CUDA_COMPILER}" DIRECTORY)
find_path(HARKEN_CUDA_INCLUDE_DIR cuda.h HINTS ${nvcc_folder}/.. ${named_folder}/.. PATHS /usr/local/cuda
          PATH_SUFFIXES include targets/x86_64-linux/include NO_CMAKE_FIND_ROOT_PATH)
if(HARKEN_CUDA_INCLUDE_DIR AND NOT CMAKE_CROSSCOMPILING)
  target_sources(cuda_test PRIVATE driver_test.cpp)
  target_include_directories(cuda_test SYSTEM PRIVATE ${HARKEN_CUDA_INCLUDE_DIR})
endif()

# One process, since opening a card takes longer than these tests do.
add_executable(cuda_card_test card_test.cpp)
target_link_libraries(cuda_card_test PRIVATE harken_test_support harken_cuda harken_models)
target_compile_options(cuda_card_test PRIVATE -O1)
add_test(NAME cuda.card COMMAND cuda_card_test)
set_tests_properties(cuda.card PROPERTIES SKIP_REGULAR_EXPRESSION "no usable GPU")

if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  return()
endif()

function(harken_name_as_driver library)
  if(WIN32)
    set_target_properties(${library} PROPERTIES PREFIX "" OUTPUT_NAME nvcuda)
  else()
    set_target_properties(${library} PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
  endif()
endfunction()

add_library(cuda_machine STATIC machine.cpp)
target_include_directories(cuda_machine PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(cuda_machine PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(cuda_machine PRIVATE -O0)

include(CudaKernels)
add_subdirectory(emulator)

if(NOT WIN32)
  add_library(cuda_disguise MODULE disguise.cpp)
  target_link_libraries(cuda_disguise PRIVATE cuda_machine ${CMAKE_DL_LIBS})
  set_target_properties(cuda_disguise PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                                 ${CMAKE_CURRENT_BINARY_DIR}/disguise)
  harken_name_as_driver(cuda_disguise)
endif()
