find_package(utf8cpp REQUIRED)

add_library(harken_text STATIC
  ctc.cpp
  cues.cpp
  formats.cpp
  hotword_table.cpp
  hotwords.cpp
  unicode.cpp
  words.cpp)
# The package's target gained a namespace in version 4.
target_link_libraries(harken_text
  PUBLIC harken_base
  PRIVATE nlohmann_json::nlohmann_json $<IF:$<TARGET_EXISTS:utf8cpp::utf8cpp>,utf8cpp::utf8cpp,utf8cpp>)
