# Only Highway's headers are used: instruction_sets.cpp does the dispatch.
find_path(HWY_INCLUDE_DIR hwy/highway.h)
if(NOT HWY_INCLUDE_DIR)
  message(FATAL_ERROR "Highway's headers were not found. On Debian or Ubuntu, install libhwy-dev.")
endif()

add_library(
  harken_cpu STATIC
  attention.cpp byte_head.cpp
  cpu_backend.cpp
  decoder.cpp
  filter_bank.cpp
  instruction_sets.cpp
  linear.cpp
  row_kernels.cpp
  tokens.cpp)
target_include_directories(harken_cpu SYSTEM PRIVATE ${HWY_INCLUDE_DIR})
target_link_libraries(harken_cpu PUBLIC harken_base)

function(harken_add_products name)
  target_sources(harken_cpu PRIVATE products/${name}.cpp)
  set(options -ffp-contract=off ${ARGN})
  set_source_files_properties(products/${name}.cpp PROPERTIES COMPILE_OPTIONS "${options}")
endfunction()

harken_add_products(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  harken_add_products(ssse3 -mssse3)
  harken_add_products(avx2 -mavx2 -mfma -mprfchw)
  harken_add_products(avx_vnni -mavx2 -mavxvnni -mprfchw)
  harken_add_products(avx512_bw -mavx512f -mavx512bw -mavx512dq -mprfchw)
  harken_add_products(avx512 -mavx512f -mavx512bw -mavx512vnni -mprfchw)
  harken_add_products(amx -mamx-tile -mamx-int8 -mamx-bf16 -mavx512f)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  harken_add_products(neon -march=armv8.2-a+dotprod)
endif()
