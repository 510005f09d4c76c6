#!/usr/bin/env bash
# Builds the static libraries that benchmarks and releases link, from Debian's source packages.
#
#   packaging/build-dependencies.sh linux|windows PREFIX
#
# Pass PREFIX to CMake as CMAKE_PREFIX_PATH. A library is built again only when its recipe
# changes. docs/audio.md lists the Debian packages that this needs.
set -euo pipefail

if [[ $# != 2 || ! $1 =~ ^(linux|windows)$ ]]; then
  echo "usage: $0 linux|windows PREFIX" >&2
  exit 2
fi
system=$1
prefix=$(realpath -m "$2")
toolchain=$(dirname "$(realpath "$0")")/mingw-w64.cmake
records=$prefix/share/harken-dependencies
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Unpacks a source package into ./source. apt gets a private state, in which the machine's own
# lists are turned into source lists, so this needs no root and changes no setting.
fetch_source() {
  local state=$work/apt list
  local apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$state/parts"
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Acquire::Retries=3)
  if [[ ! -d $state ]]; then
    mkdir -p "$state/parts" "$state/lists/partial"
    for list in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
      [[ -f $list ]] || continue
      sed -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$list" >"$state/parts/${list##*/}"
    done
    "${apt[@]}" update
  fi
  "${apt[@]}" source --only-source --download-only "$1"
  dpkg-source --extract ./*.dsc source
}

# cmake_install SOURCE OPTION...
cmake_install() {
  local cross=()
  [[ $system == linux ]] || cross=(--toolchain "$toolchain")
  cmake -G Ninja -B build "${cross[@]}" -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_INSTALL_PREFIX="$prefix" \
    -DCMAKE_INSTALL_LIBDIR=lib -S "$@"
  cmake --build build --target install --parallel "$(nproc)"
}

# LGPL, with no protocol, no video and no outside library. Raw formats that only a file's name
# can identify are left out, since Harken goes by content.
build_ffmpeg() {
  local demuxers=(aac ac3 aiff amr ape asf au avi caf dts eac3 flac flv loas matroska mov mp3
    mpegps mpegts mxf nistsphere ogg rm truehd tta w64 wav wv)
  # These only recognise the video in an MPEG stream, which would otherwise be taken for sound.
  demuxers+=(h264 hevc m4v mpegvideo)
  local decoders=(aac aac_latm ac3 adpcm_g722 adpcm_g726 adpcm_g726le adpcm_ima_qt adpcm_ima_wav
    adpcm_ms adpcm_swf adpcm_yamaha alac amrnb amrwb ape cook dca eac3 flac gsm gsm_ms mp1float
    mp2float mp3float nellymoser opus 'pcm_*' speex truehd truespeech tta vorbis wavpack
    wmalossless wmapro wmav1 wmav2 wmavoice)
  local parsers=(aac aac_latm ac3 amr cook dca flac gsm mlp mpegaudio opus vorbis)
  local cross=()
  [[ $system == linux ]] || cross=(--target-os=mingw32 --arch=x86_64
    --cross-prefix=x86_64-w64-mingw32- --cc=x86_64-w64-mingw32-gcc-posix
    '--extra-cflags=-Wa,-muse-unaligned-vector-move')

  fetch_source ffmpeg
  cd source
  ./configure --prefix="$prefix" "${cross[@]}" --enable-pic --disable-debug --disable-doc \
    --disable-programs --disable-autodetect --disable-network --disable-everything \
    --disable-{avdevice,avfilter,swscale} "${demuxers[@]/#/--enable-demuxer=}" \
    "${decoders[@]/#/--enable-decoder=}" "${parsers[@]/#/--enable-parser=}"
  make -j "$(nproc)" install-libs install-headers
}

# Schannel trusts the certificates of Windows itself.
build_curl() {
  fetch_source curl
  cmake_install source -DHTTP_ONLY=ON -DCURL_USE_SCHANNEL=ON -DCURL_ZLIB=OFF -DENABLE_UNICODE=ON \
    -DCURL_USE_{LIBPSL,LIBSSH2}=OFF -DUSE_LIBIDN2=OFF -DBUILD_{CURL_EXE,TESTING}=OFF \
    -DENABLE_MANUAL=OFF
}

build_googletest() {
  cmake_install /usr/src/googletest -DCMAKE_CXX_FLAGS_RELEASE=-O1
}

# Copies, because /usr/include on MinGW's path would hide its C library. zlib is copied without
# its import library, which CMake would prefer.
build_copies() {
  mkdir -p "$prefix"/{include,lib,share/cmake,utf8cpp/lib/cmake}
  cp -rL /usr/include/{CLI,hwy,nlohmann,utf8,utf8.h,utf8cpp} "$prefix/include"
  cp -rL /usr/share/cmake/{CLI11,nlohmann_json} "$prefix/share/cmake"
  # This one expects to lie four folders below its prefix.
  cp -rL /usr/lib/*/cmake/utf8cpp "$prefix/utf8cpp/lib/cmake"
  cp /usr/x86_64-w64-mingw32/lib/libz.a "$prefix/lib"
}

build() {
  local record=$records/$1 recipe
  recipe=$(declare -f "build_$1" cmake_install && echo "$system $prefix")
  if [[ -f $record && $(<"$record") == "$recipe" ]]; then
    echo "$1: up to date"
    return
  fi
  local start=$SECONDS
  mkdir -p "$work/$1" "$records"
  # As a job, because a command whose status is tested runs without set -e.
  (cd "$work/$1" && "build_$1") >"$record.log" 2>&1 &
  if ! wait $!; then
    tail -n 30 "$record.log" >&2
    echo "cannot build $1; the whole log is $record.log" >&2
    exit 1
  fi
  echo "$recipe" >"$record"
  echo "$1: built in $((SECONDS - start)) s"
}

libraries=(ffmpeg)
[[ $system == linux ]] || libraries+=(curl googletest copies)
for library in "${libraries[@]}"; do
  build "$library"
done
