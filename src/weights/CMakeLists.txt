add_library(harken_weights STATIC arena.cpp gguf.cpp quantize.cpp safetensors.cpp tensor.cpp)
target_link_libraries(harken_weights PUBLIC harken_base nlohmann_json::nlohmann_json)
