add_executable(ops_test backends.cpp rig.cpp attention_test.cpp decoder_test.cpp front_end_test.cpp
                        head_test.cpp layer_test.cpp linear_test.cpp)
target_link_libraries(ops_test PRIVATE harken_test_support harken_cpu harken_cuda harken_reference
                                       harken_weights)
target_compile_options(ops_test PRIVATE -O1)

# Not a process for each case: back ends share the reference's results, which are slow to make.
add_test(NAME ops.cpu COMMAND ops_test --gtest_brief=1 --gtest_filter=-*cuda*)
add_test(NAME ops.cuda COMMAND ops_test --gtest_filter=*cuda*)
set_tests_properties(ops.cuda PROPERTIES SKIP_REGULAR_EXPRESSION "no usable GPU")

harken_add_test(cpu_test SOURCES cpu_test.cpp LIBRARIES harken_cpu)
