# Compiles device-only CUDA code into a kernel set, and embeds a set in a library.
#
# CMake's own CUDA language is not enabled: nvcc makes no host code here, so the same set goes into
# a library that any compiler builds, for any system.

option(HARKEN_CUDA "Embed GPU kernels, if nvcc is found or HARKEN_KERNELS is given" ON)
set(HARKEN_KERNELS "" CACHE FILEPATH "A kernel set to embed, in place of compiling one")
set(HARKEN_OLDEST_ARCHITECTURE 60)
set(HARKEN_SET_SCRIPT ${CMAKE_CURRENT_LIST_DIR}/KernelSet.cmake)
get_filename_component(HARKEN_SOURCE_ROOT ${CMAKE_CURRENT_LIST_DIR}/../src ABSOLUTE)

# All that the kernels are compiled from, and so all that the build hash covers.
set(folder ${HARKEN_SOURCE_ROOT}/backends)
file(GLOB_RECURSE HARKEN_KERNEL_SOURCES CONFIGURE_DEPENDS ${folder}/cuda/kernels/*.cu
     ${folder}/cuda/kernels/*.cuh ${folder}/cuda/kernels/*.h)
list(APPEND HARKEN_KERNEL_SOURCES ${folder}/device_data.h ${folder}/token_rules.h ${folder}/views.h
     ${folder}/alignment_rules.h ${folder}/beam_rules.h ${folder}/hotword_steps.h)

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
    set(cubins 60 70 75 80 90 120)
    if(wanted STREQUAL "all")
      set(cubins 60 61 70 75 80 86 89 90 100 120)
    endif()
    set(wanted 90-virtual)
    foreach(architecture IN LISTS cubins)
      if(architecture IN_LIST supported)
        list(APPEND wanted ${architecture}-real)
      endif()
    endforeach()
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

# harken_pack_set(FILE TOOLKIT IMAGE...)
function(harken_pack_set kernel_set toolkit)
  add_custom_command(
    OUTPUT ${kernel_set}
    COMMAND ${CMAKE_COMMAND} "-DSOURCES=${HARKEN_KERNEL_SOURCES}" "-DIMAGES=${ARGN}"
            -DTOOLKIT=${toolkit} -DOUTPUT=${kernel_set} -P ${HARKEN_SET_SCRIPT}
    DEPENDS ${ARGN} ${HARKEN_KERNEL_SOURCES} ${HARKEN_SET_SCRIPT}
    VERBATIM)
endfunction()

# Adds the rules for a set in `folder`. Sets `result` to its file, or to nothing without nvcc.
function(harken_add_kernel_set result folder)
  set(${result} "" PARENT_SCOPE)
  harken_find_nvcc(toolkit)
  if(NOT toolkit)
    return()
  endif()
  harken_cuda_targets(targets)
  list(JOIN targets " " names)
  message(STATUS "GPU kernels: ${names}, by ${HARKEN_NVCC}")
  set(flags -std=c++20 -I${HARKEN_SOURCE_ROOT} -Wno-deprecated-gpu-targets)
  if(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND flags -ccbin ${CMAKE_CUDA_HOST_COMPILER})
  endif()
  if(HARKEN_WERROR)
    list(APPEND flags -Werror all-warnings)
  endif()

  file(MAKE_DIRECTORY ${folder})
  set(images "")
  set(all_ptx "")
  foreach(target IN LISTS targets)
    string(REGEX MATCH "[0-9]+" architecture ${target})
    if(target STREQUAL "sm_90")
      set(architecture 90a)  # which has wgmma
    endif()
    set(image ${folder}/compute_${architecture}.ptx)
    if(NOT image IN_LIST all_ptx)
      list(APPEND all_ptx ${image})
      add_custom_command(
        OUTPUT ${image}
        COMMAND ${HARKEN_NVCC} ${flags} -ptx -arch=compute_${architecture} -o ${image}
                ${HARKEN_SOURCE_ROOT}/backends/cuda/kernels/kernels.cu
        DEPENDS ${HARKEN_KERNEL_SOURCES}
        COMMENT "Compiling the GPU kernels for compute_${architecture}"
        VERBATIM)
    endif()
    if(target MATCHES "^sm")
      set(ptx ${image})
      set(image ${folder}/${target}.cubin)
      add_custom_command(
        OUTPUT ${image}
        COMMAND ${HARKEN_NVCC} ${flags} -cubin -o ${image} ${ptx}
                -gencode=arch=compute_${architecture},code=sm_${architecture}
        DEPENDS ${ptx}
        COMMENT "Assembling the GPU kernels for ${target}"
        VERBATIM)
    endif()
    list(APPEND images ${image})
  endforeach()

  math(EXPR major "${toolkit} / 1000")
  set(kernel_set ${folder}/harken-cuda${major}.kernels)
  harken_pack_set(${kernel_set} ${toolkit} ${images})

  # The PTX that each cubin was assembled from, as a set of its own, to run that path on another card.
  list(FILTER all_ptx EXCLUDE REGEX "a\\.ptx$")
  list(TRANSFORM all_ptx REPLACE "ptx$" kernels OUTPUT_VARIABLE ptx_sets)
  foreach(ptx ptx_set IN ZIP_LISTS all_ptx ptx_sets)
    harken_pack_set(${ptx_set} ${toolkit} ${ptx})
  endforeach()
  add_custom_target(ptx_sets DEPENDS ${ptx_sets})
  set(${result} ${kernel_set} PARENT_SCOPE)
endfunction()

# Adds to `library` the source that `template` becomes once it has the build hash and a set.
function(harken_embed_kernels library template)
  set(kernel_set "")
  if(NOT HARKEN_CUDA)
    message(STATUS "No GPU kernels are embedded: HARKEN_CUDA is off")
  elseif(HARKEN_KERNELS)
    set(kernel_set ${HARKEN_KERNELS})
  else()
    harken_add_kernel_set(kernel_set ${PROJECT_BINARY_DIR}/kernels)
  endif()

  set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_kernels.cpp)
  add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} "-DSOURCES=${HARKEN_KERNEL_SOURCES}" -DEMBED=${kernel_set}
            -DTEMPLATE=${template} -DOUTPUT=${embedded} -P ${HARKEN_SET_SCRIPT}
    DEPENDS ${kernel_set} ${template} ${HARKEN_KERNEL_SOURCES} ${HARKEN_SET_SCRIPT}
    VERBATIM)
  target_sources(${library} PRIVATE ${embedded})
endfunction()
