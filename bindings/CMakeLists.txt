# The library with no kernel set embedded, for the .NET packages, which bring sets as files. It is
# the same objects, linked again with an empty set that takes the place of harken_cuda's.
include(CudaKernels)

get_target_property(sources harken SOURCES)
get_target_property(libraries harken LINK_LIBRARIES)
add_library(harken_without_kernels SHARED ${sources})
target_link_libraries(harken_without_kernels PRIVATE ${libraries})
target_link_options(harken_without_kernels PRIVATE $<TARGET_PROPERTY:harken,LINK_OPTIONS> -s)

set(folder ${PROJECT_BINARY_DIR}/without-kernels)
set_target_properties(
  harken_without_kernels
  PROPERTIES OUTPUT_NAME harken
             EXCLUDE_FROM_ALL ON
             ARCHIVE_OUTPUT_DIRECTORY ${folder}
             LIBRARY_OUTPUT_DIRECTORY ${folder}
             RUNTIME_OUTPUT_DIRECTORY ${folder})

set(HARKEN_CUDA OFF)
harken_embed_kernels(harken_without_kernels ${PROJECT_SOURCE_DIR}/src/backends/cuda/embedded_kernels.cpp.in)
