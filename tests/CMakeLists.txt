find_package(GTest REQUIRED)
include(GoogleTest)

add_library(harken_test_support INTERFACE)
target_include_directories(harken_test_support INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(harken_test_support INTERFACE harken_base GTest::gmock GTest::gtest_main)

# harken_add_test(NAME SOURCES ... LIBRARIES ...)
function(harken_add_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE harken_test_support ${ARG_LIBRARIES})
  # Test code is slow to optimise and gains nothing from it.
  target_compile_options(${name} PRIVATE $<IF:$<BOOL:${HARKEN_SANITIZER}>,-O0,-O1>)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
endfunction()

foreach(part base weights text audio hub ops cuda models pipeline api server trained fuzz)
  add_subdirectory(${part})
endforeach()
