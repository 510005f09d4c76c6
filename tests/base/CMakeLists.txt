harken_add_test(base_test SOURCES files_test.cpp)
