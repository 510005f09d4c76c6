# Compiles device-only CUDA code and embeds it in a library.
#
# CMake's own CUDA language is not enabled: nvcc makes no host code here, so the same images go
# into a library that any compiler builds, for any system.

option(HARKEN_CUDA "Build the GPU kernels, if nvcc is found" ON)
set(HARKEN_OLDEST_ARCHITECTURE 75)
set(HARKEN_EMBED_SCRIPT ${CMAKE_CURRENT_LIST_DIR}/EmbedKernels.cmake)

# Sets `result` to the capabilities of this machine's cards that are among `supported`.
function(harken_present_architectures result supported)
  set(present "")
  if(NOT CMAKE_CROSSCOMPILING)
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE output ERROR_QUIET TIMEOUT 20)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" capabilities "${output}")
    foreach(capability IN LISTS capabilities)
      string(REPLACE "." "" architecture ${capability})
      if(architecture IN_LIST supported)
        list(APPEND present ${architecture}-real)
      endif()
    endforeach()
  endif()
  set(${result} ${present} PARENT_SCOPE)
endfunction()

# Sets `result` to nvcc's targets: sm_NN for a cubin and compute_NN for PTX. As in CMake itself,
# NN-real asks for the first, NN-virtual for the second, and NN for both.
function(harken_cuda_targets result)
  execute_process(COMMAND ${HARKEN_NVCC} --list-gpu-arch OUTPUT_VARIABLE output ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+" known "${output}")
  set(supported "")
  foreach(architecture IN LISTS known)
    if(architecture GREATER_EQUAL HARKEN_OLDEST_ARCHITECTURE)
      list(APPEND supported ${architecture})
    endif()
  endforeach()

  set(wanted ${CMAKE_CUDA_ARCHITECTURES})
  if(NOT wanted)
    set(wanted $ENV{CUDAARCHS})
  endif()
  if(NOT wanted OR wanted STREQUAL "native")
    harken_present_architectures(wanted "${supported}")
  endif()
  if(NOT wanted OR wanted MATCHES "^all(-major)?$")
    # A cubin also runs on later cards of its major version, and the PTX serves all others.
    set(wanted 75-real 80-real 90)
    if(120 IN_LIST supported)
      list(APPEND wanted 120-real)
    endif()
  endif()

  set(targets "")
  foreach(entry IN LISTS wanted)
    string(REGEX MATCH "^([0-9]+)(-real|-virtual)?$" valid "${entry}")
    if(NOT valid OR NOT CMAKE_MATCH_1 IN_LIST supported)
      message(FATAL_ERROR "CMAKE_CUDA_ARCHITECTURES has \"${entry}\". With ${HARKEN_NVCC}, "
                          "Harken can be built for: ${supported}")
    endif()
    if(NOT CMAKE_MATCH_2 STREQUAL "-virtual")
      list(APPEND targets sm_${CMAKE_MATCH_1})
    endif()
    if(NOT CMAKE_MATCH_2 STREQUAL "-real")
      list(APPEND targets compute_${CMAKE_MATCH_1})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES targets)
  set(${result} ${targets} PARENT_SCOPE)
endfunction()

# Sets `result` to 1000 * major + 10 * minor of a usable nvcc, or to 0 after saying why not.
function(harken_find_nvcc result)
  set(${result} 0 PARENT_SCOPE)
  if(NOT HARKEN_CUDA)
    message(STATUS "Harken will run on the CPU only: HARKEN_CUDA is off")
    return()
  endif()
  if(CMAKE_CUDA_COMPILER)
    set(HARKEN_NVCC ${CMAKE_CUDA_COMPILER} CACHE FILEPATH "The CUDA compiler" FORCE)
  endif()
  find_program(HARKEN_NVCC nvcc HINTS ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin
               DOC "The CUDA compiler" NO_CMAKE_FIND_ROOT_PATH)
  if(NOT HARKEN_NVCC)
    message(NOTICE "Harken will run on the CPU only: nvcc was not found. "
                   "To use an NVIDIA card, install CUDA Toolkit 12 or later and configure again.")
    return()
  endif()
  execute_process(COMMAND ${HARKEN_NVCC} --version OUTPUT_VARIABLE output ERROR_QUIET)
  if(NOT output MATCHES "release ([0-9]+)\\.([0-9]+)" OR CMAKE_MATCH_1 LESS 12)
    message(NOTICE "Harken will run on the CPU only: ${HARKEN_NVCC} is older than CUDA 12.")
    return()
  endif()
  math(EXPR toolkit "1000 * ${CMAKE_MATCH_1} + 10 * ${CMAKE_MATCH_2}")
  set(${result} ${toolkit} PARENT_SCOPE)
endfunction()

# Adds to `library` the source that `template` becomes once it names every image of `source`.
# The library's property HARKEN_CUDA_TARGETS lists them.
function(harken_embed_kernels library source template)
  harken_find_nvcc(toolkit)
  set(images "")
  if(toolkit)
    harken_cuda_targets(targets)
    set_property(TARGET ${library} PROPERTY HARKEN_CUDA_TARGETS ${targets})
    list(JOIN targets " " names)
    message(STATUS "GPU kernels: ${names}, by ${HARKEN_NVCC}")
    set(flags -std=c++20 -I${PROJECT_SOURCE_DIR}/src)
    if(CMAKE_CUDA_HOST_COMPILER)
      list(APPEND flags -ccbin ${CMAKE_CUDA_HOST_COMPILER})
    endif()
    if(HARKEN_WERROR)
      list(APPEND flags -Werror all-warnings)
    endif()
    foreach(target IN LISTS targets)
      set(kind cubin)
      if(target MATCHES "^compute")
        set(kind ptx)
      endif()
      set(architecture -arch=${target})
      if(target STREQUAL "sm_90")
        set(architecture -gencode=arch=compute_90a,code=sm_90a)  # which has wgmma
      endif()
      set(image ${CMAKE_CURRENT_BINARY_DIR}/${target}.${kind})
      add_custom_command(
        OUTPUT ${image}
        COMMAND ${HARKEN_NVCC} ${flags} -${kind} ${architecture} -MD -MF ${image}.d -o ${image}
                ${source}
        DEPENDS ${source}
        DEPFILE ${image}.d
        COMMENT "Compiling the GPU kernels for ${target}"
        VERBATIM)
      list(APPEND images ${image})
    endforeach()
  endif()

  set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_kernels.cpp)
  add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} "-DIMAGES=${images}" -DTOOLKIT=${toolkit} -DTEMPLATE=${template}
            -DOUTPUT=${embedded} -P ${HARKEN_EMBED_SCRIPT}
    DEPENDS ${images} ${template} ${HARKEN_EMBED_SCRIPT}
    VERBATIM)
  target_sources(${library} PRIVATE ${embedded})
endfunction()
