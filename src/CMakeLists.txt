foreach(part base weights hub audio backends text models pipeline api)
  add_subdirectory(${part})
endforeach()
