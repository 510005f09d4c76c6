harken_add_test(server_test SOURCES parts_test.cpp LIBRARIES harken_server harken)
