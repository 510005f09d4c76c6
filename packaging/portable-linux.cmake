# Builds for any Linux with glibc 2.28 or later, using conda-forge's compilers, which
# packaging/build-archives puts on the PATH. HARKEN_PROCESSOR is x86_64 or aarch64.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES HARKEN_PROCESSOR)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${HARKEN_PROCESSOR})
set(CMAKE_C_COMPILER ${HARKEN_PROCESSOR}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${HARKEN_PROCESSOR}-conda-linux-gnu-g++)

# Without builtin.specs, these compilers write their own folder into every search path.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-specs=builtin.specs -static-libstdc++ -static-libgcc")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})

# The host's headers and libraries must never be found.
set(CMAKE_FIND_ROOT_PATH ${CMAKE_PREFIX_PATH})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(PKG_CONFIG_EXECUTABLE false)
