# Writes `output` in the current build folder: `heading`, then `line` for each function of
# harken.h, with \1 standing for its name.
function(harken_list_functions output heading line)
  set(header ${PROJECT_SOURCE_DIR}/include/harken.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REGEX MATCHALL "\nHARKEN_API[^(]+" declarations "${text}")
  list(TRANSFORM declarations REPLACE "^.*(harken_[a-z0-9_]+)$" "${line}")
  list(JOIN declarations "\n" lines)
  file(CONFIGURE OUTPUT ${output} CONTENT "${heading}${lines}\n")
endfunction()
