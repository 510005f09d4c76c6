# A stand-in driver for each of the kernels' paths, in a folder of its own. Beside it lies a kernel
# set that only names the path, so that no nvcc is needed to run one.
add_library(cuda_emulator_parts OBJECT card_memory.cpp image.cpp)

function(harken_add_emulator path target)
  string(REGEX MATCH "[0-9]+" capability ${target})
  set(name cuda_emulator_${path})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${path})
  set(placeholder ${folder}/placeholder.kernels)
  file(CONFIGURE OUTPUT ${folder}/${target}.txt CONTENT ".target sm_${capability}\n")
  harken_pack_set(${placeholder} 12000 ${folder}/${target}.txt)

  add_library(${name} MODULE block.cpp driver.cpp kernels.cpp ${placeholder})
  target_link_libraries(${name} PRIVATE cuda_emulator_parts cuda_machine)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
  harken_name_as_driver(${name})
  # This folder comes first, so that its instructions.cuh is the one found.
  target_include_directories(${name} BEFORE PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${name} PRIVATE __CUDA_ARCH__=${capability}0
                                             HARKEN_CAPABILITY=${capability})
  if(path STREQUAL "hopper")
    target_compile_definitions(${name} PRIVATE __CUDA_ARCH_FEAT_SM90_ALL)
  endif()
  target_compile_options(${name} PRIVATE -O2 -fno-strict-aliasing -ffp-contract=off
                                         -fcf-protection=none -Wno-unknown-pragmas)
  if(WIN32)
    return()  # it is loaded only from System32, where tests/driver puts it in a Wine of its own
  endif()

  set(too_slow *EveryBatchSize*:*RoughAttention*)  # on a card, the second only repeats Attention
  if(capability LESS 80)
    string(APPEND too_slow :*Growth*:*TheirBatch*)  # its f32 kernels take minutes here
  endif()
  add_test(NAME cuda.emulated.${path}.ops COMMAND ops_test --gtest_brief=1
                                                  --gtest_filter=*cuda_fast-${too_slow})
  add_test(NAME cuda.emulated.${path}.card COMMAND cuda_card_test --gtest_brief=1
                                                   --gtest_filter=-${too_slow})
  set_tests_properties(
    cuda.emulated.${path}.ops cuda.emulated.${path}.card
    PROPERTIES ENVIRONMENT
               "LD_LIBRARY_PATH=${folder};HARKEN_TEST_KERNELS=${placeholder};HARKEN_TEST_REQUIRE_CUDA=1")
  if(path STREQUAL "hopper")
    # The usual card is too small for a cluster.
    add_test(NAME cuda.emulated.hopper.clusters COMMAND cuda_card_test --gtest_filter=*EndingALayer*)
    get_test_property(cuda.emulated.hopper.card ENVIRONMENT usual)
    set_tests_properties(
      cuda.emulated.hopper.clusters
      PROPERTIES ENVIRONMENT "${usual};HARKEN_TEST_MACHINE={\"cards\":[{\"multiprocessors\":36}]}")
  endif()
endfunction()

harken_add_emulator(blackwell sm_120)
if(NOT WIN32)
  harken_add_emulator(hopper sm_90)
  harken_add_emulator(turing sm_75)
  harken_add_emulator(pascal sm_61)
endif()
