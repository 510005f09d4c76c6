harken_add_test(cuda_test SOURCES images_test.cpp kernel_set_test.cpp plans_test.cpp
                LIBRARIES harken_cuda nlohmann_json::nlohmann_json)

if(HARKEN_CUDA AND HARKEN_NVCC)
  get_filename_component(nvcc_folder ${HARKEN_NVCC} DIRECTORY)
  find_path(HARKEN_CUDA_INCLUDE_DIR cuda.h HINTS ${nvcc_folder}/../include NO_CMAKE_FIND_ROOT_PATH)
  if(HARKEN_CUDA_INCLUDE_DIR AND NOT CMAKE_CROSSCOMPILING)
    target_sources(cuda_test PRIVATE driver_test.cpp)
    target_include_directories(cuda_test SYSTEM PRIVATE ${HARKEN_CUDA_INCLUDE_DIR})
  endif()
endif()

# One process, since opening a card takes longer than these tests do.
add_executable(cuda_card_test card_test.cpp)
target_link_libraries(cuda_card_test PRIVATE harken_test_support harken_cuda harken_weights)
target_compile_options(cuda_card_test PRIVATE -O1)
add_test(NAME cuda.card COMMAND cuda_card_test)
set_tests_properties(cuda.card PROPERTIES SKIP_REGULAR_EXPRESSION "no usable GPU")

if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_subdirectory(emulator)
endif()
