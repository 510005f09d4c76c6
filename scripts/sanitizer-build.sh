# shellcheck shell=bash
# For scripts/sanitize and scripts/fuzz, which share build-address/.

# build_sanitized SANITIZER TARGET...
# scripts/build installs the libraries. CMAKE_ARGS may hold more options for CMake.
build_sanitized() {
  local options
  read -ra options <<<"${CMAKE_ARGS:-}"
  scripts/install-packages clang libclang-rt-dev lld llvm
  CC=clang CXX=clang++ LDFLAGS=-fuse-ld=lld cmake -S . -B "build-$1" -G Ninja --log-level=WARNING \
    -DHARKEN_SANITIZER="$1" -DHARKEN_CUDA=OFF -DCMAKE_BUILD_TYPE=Sanitized \
    -DCMAKE_CXX_FLAGS_SANITIZED="-O1 -g1 -fno-omit-frame-pointer" "${options[@]}"
  cmake --build "build-$1" --target "${@:2}"
}
