#!/usr/bin/env bash
# Sourced by the scripts that compile. `use_platform NAME` says how to build for a platform:
#   triple     what the names of its compiler and binary tools begin with
#   cc         its C compiler, behind ccache if that is installed
#   toolchain  its options for CMake
# shellcheck disable=SC2034

packaging=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
launcher=$(command -v ccache || true)
export CMAKE_C_COMPILER_LAUNCHER=$launcher CMAKE_CXX_COMPILER_LAUNCHER=$launcher

use_platform() {
  local processor=x86_64
  case $1 in
    linux)
      triple=$(gcc -dumpmachine) cc=gcc toolchain=()
      ;;
    linux-x64 | linux-arm64)
      [[ $1 == linux-x64 ]] || processor=aarch64
      triple=$processor-conda-linux-gnu cc=$processor-conda-linux-gnu-gcc
      toolchain=(--toolchain "$packaging/portable-linux.cmake" "-DHARKEN_PROCESSOR=$processor")
      ;;
    windows | windows-x64)
      triple=x86_64-w64-mingw32 cc=x86_64-w64-mingw32-gcc-posix
      toolchain=(--toolchain "$packaging/mingw-w64.cmake")
      ;;
    *)
      echo "there is no platform \"$1\": choose linux-x64, linux-arm64 or windows-x64" >&2
      exit 2
      ;;
  esac
  cc=${launcher:+$launcher }$cc
}
