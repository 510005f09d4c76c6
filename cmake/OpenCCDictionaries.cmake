# Builds OpenCC's dictionaries into `target` as text, so that nothing is looked for at run time.
# They are the same on every platform, so a cross-compiled build takes the host's.
function(harken_embed_opencc_dictionaries target)
  find_program(OpenCC_DICT opencc_dict)
  cmake_path(GET OpenCC_DICT PARENT_PATH tools)
  find_path(OpenCC_DATA STCharacters.ocd2 HINTS ${tools}/../share/opencc NO_CMAKE_FIND_ROOT_PATH)
  if(NOT OpenCC_DICT OR NOT OpenCC_DATA)
    message(FATAL_ERROR "OpenCC's opencc_dict and dictionaries were not found. "
                        "On Debian or Ubuntu, install opencc.")
  endif()

  set(source "#include \"text/opencc_dictionaries.h\"\nusing namespace std::literals;\n")
  set(text_file ${CMAKE_CURRENT_BINARY_DIR}/dictionary.txt)
  foreach(name ${ARGN})
    set(dictionary ${OpenCC_DATA}/${name}.ocd2)
    execute_process(COMMAND ${OpenCC_DICT} -i ${dictionary} -f ocd2 -o ${text_file} -t text
                    COMMAND_ERROR_IS_FATAL ANY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${dictionary})
    file(READ ${text_file} text)
    string(APPEND source "constinit const std::string_view harken::k${name} = R\"(${text})\"sv;\n")
  endforeach()
  file(REMOVE ${text_file})
  file(GENERATE OUTPUT opencc_dictionaries.cpp CONTENT "${source}")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/opencc_dictionaries.cpp)
endfunction()
