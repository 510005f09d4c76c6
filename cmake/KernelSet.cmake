# A script that writes OUTPUT, marked with the build hash of SOURCES. It is one of:
#   with IMAGES (named like sm_90.cubin or compute_90.ptx) and TOOLKIT, their kernel set;
#   with TEMPLATE, the C++ source that embeds the set EMBED, which may be empty.
cmake_minimum_required(VERSION 3.22)

set(digests "")
foreach(path IN LISTS SOURCES)
  file(SHA256 ${path} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 build ${digests})
string(SUBSTRING ${build} 0 16 build)

if(TEMPLATE)
  set(size 0)
  set(digest "")
  if(EMBED)
    file(STRINGS ${EMBED} header LIMIT_COUNT 1)
    if(NOT header MATCHES "\"build\":\"${build}\"")
      message(FATAL_ERROR "${EMBED} was not built from this source. Build it again.")
    endif()
    file(SIZE ${EMBED} size)
    file(SHA256 ${EMBED} digest)
    set(inclusion ".incbin \\\"${EMBED}\\\"")
  endif()
  configure_file(${TEMPLATE} ${OUTPUT} @ONLY)
  file(TOUCH ${OUTPUT})
  return()
endif()

set(entries "")
foreach(path IN LISTS IMAGES)
  get_filename_component(target ${path} NAME_WE)
  string(REGEX MATCH "[0-9]+" architecture ${target})
  set(is_ptx false)
  if(target MATCHES "^compute")
    set(is_ptx true)
  endif()
  file(SIZE ${path} size)
  file(SHA256 ${path} digest)
  string(CONFIGURE [[{"architecture":@architecture@,"ptx":@is_ptx@,"bytes":@size@,"sha256":"@digest@"}]]
                   entry @ONLY)
  list(APPEND entries ${entry})
endforeach()
list(JOIN entries "," entries)
file(CONFIGURE OUTPUT ${OUTPUT}.header @ONLY CONTENT
     [[{"format":"harken-kernels","build":"@build@","toolkit":@TOOLKIT@,"images":[@entries@]}
]] NEWLINE_STYLE UNIX)
execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${OUTPUT}.header ${IMAGES}
                OUTPUT_FILE ${OUTPUT}.part COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${OUTPUT}.part ${OUTPUT})
