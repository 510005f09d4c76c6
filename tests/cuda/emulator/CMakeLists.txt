# An emulated card for each of the kernels' three paths that this build has.
# Any program runs on one when its folder is in LD_LIBRARY_PATH.
function(harken_add_emulator path capability)
  set(name cuda_emulator_${path})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${path})
  add_library(${name} MODULE block.cpp driver.cpp kernels.cpp)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                                           LIBRARY_OUTPUT_DIRECTORY ${folder})
  # This folder comes first, so that its instructions.cuh is the one found.
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${name} PRIVATE __CUDA_ARCH__=${capability}0
                                             HARKEN_CAPABILITY=${capability})
  if(path STREQUAL "hopper")
    target_compile_definitions(${name} PRIVATE __CUDA_ARCH_FEAT_SM90_ALL)
  endif()
  target_compile_options(${name} PRIVATE -O2 -fno-strict-aliasing -ffp-contract=off
                                         -fcf-protection=none -Wno-unknown-pragmas)

  set(too_slow *EveryBatchSize*)
  if(path STREQUAL "turing")
    string(APPEND too_slow :*Growth*:*TheirBatch*)  # its f32 kernels take minutes here
  endif()
  add_test(NAME cuda.emulated.${path}.ops COMMAND ops_test --gtest_brief=1
                                                  --gtest_filter=*cuda_fast-${too_slow})
  add_test(NAME cuda.emulated.${path}.card COMMAND cuda_card_test --gtest_brief=1
                                                   --gtest_filter=-${too_slow})
  set_tests_properties(
    cuda.emulated.${path}.ops cuda.emulated.${path}.card
    PROPERTIES ENVIRONMENT "LD_LIBRARY_PATH=${folder};HARKEN_TEST_REQUIRE_CUDA=1")
endfunction()

get_property(targets TARGET harken_cuda PROPERTY HARKEN_CUDA_TARGETS)
foreach(target IN LISTS targets)
  string(REGEX MATCH "[0-9]+" capability ${target})
  set(path ampere)
  if(capability LESS 80)
    set(path turing)
  elseif(target STREQUAL "sm_90")
    set(path hopper)
  endif()
  if(NOT TARGET cuda_emulator_${path})
    harken_add_emulator(${path} ${capability})
  endif()
endforeach()
