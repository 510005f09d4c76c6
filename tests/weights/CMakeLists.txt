harken_add_test(weights_test SOURCES gguf_test.cpp quantize_test.cpp safetensors_test.cpp
                LIBRARIES harken_seeding)
