include(OpenCCDictionaries)
find_package(utf8cpp REQUIRED)

add_library(harken_text STATIC
  ctc.cpp
  ctc_search.cpp
  cues.cpp
  formats.cpp
  hotword_cells.cpp
  hotword_table.cpp
  hotwords.cpp
  script.cpp
  unicode.cpp
  words.cpp)
# The package's target gained a namespace in version 4.
target_link_libraries(harken_text
  PUBLIC harken_base
  PRIVATE nlohmann_json::nlohmann_json $<IF:$<TARGET_EXISTS:utf8cpp::utf8cpp>,utf8cpp::utf8cpp,utf8cpp>)

# Debian has no CMake package for these two.
function(link_plain_library name header)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${name})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "${name} was not found. On Debian or Ubuntu, install lib${name}-dev.")
  endif()
  target_include_directories(harken_text SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
  target_link_libraries(harken_text PRIVATE ${${name}_LIBRARY})
endfunction()
link_plain_library(opencc opencc/Converter.hpp)
link_plain_library(utf8proc utf8proc.h)
if(WIN32)
  target_compile_definitions(harken_text PRIVATE Opencc_BUILT_AS_STATIC UTF8PROC_STATIC)
endif()

harken_embed_opencc_dictionaries(harken_text STCharacters STPhrases TSCharacters TSPhrases
                                 HKVariants TWVariants TWVariantsRev TWVariantsRevPhrases)
