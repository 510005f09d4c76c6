# Only tests link this.
add_library(harken_reference STATIC EXCLUDE_FROM_ALL reference_backend.cpp)
target_link_libraries(harken_reference PUBLIC harken_base)
