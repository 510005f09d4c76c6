harken_add_test(text_test SOURCES text_test.cpp LIBRARIES harken_text)
