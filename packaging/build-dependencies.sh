#!/usr/bin/env bash
# Builds the static libraries that benchmarks and releases link, from Debian's source packages.
#
#   packaging/build-dependencies.sh PLATFORM PREFIX
#
# PLATFORM is linux (FFmpeg alone, with this machine's compiler), windows, or that of an archive.
# Pass PREFIX to CMake as CMAKE_PREFIX_PATH. A library is built again only when its recipe
# changes. FFMPEG_SOURCE may name a folder to build in place of Debian's FFmpeg.
# docs/audio.md lists the Debian packages that this needs.
set -euo pipefail

if [[ $# != 2 ]]; then
  echo "usage: $0 linux|windows|linux-x64|linux-arm64|windows-x64 PREFIX" >&2
  exit 2
fi
# shellcheck source=packaging/platform.sh
source "$(dirname "$0")/platform.sh"
platform=$1
use_platform "$platform"
prefix=$(realpath -m "$2")
records=$prefix/share/harken-dependencies
licences=$prefix/share/licences
[[ -z ${FFMPEG_SOURCE:-} ]] || FFMPEG_SOURCE=$(realpath -e "$FFMPEG_SOURCE")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CCACHE_BASEDIR=$work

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
  cmake -G Ninja -B build "${toolchain[@]}" -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_{INSTALL_PREFIX,PREFIX_PATH}="$prefix" \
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
  local cross=(--cross-prefix="$triple-" --arch="${triple%%-*}")
  case $platform in
    linux) cross=() ;;
    linux-*) cross+=(--target-os=linux) ;;
    *) cross+=(--target-os=mingw32 '--extra-cflags=-Wa,-muse-unaligned-vector-move') ;;
  esac

  if [[ -n ${FFMPEG_SOURCE:-} ]]; then cp -r "$FFMPEG_SOURCE" source; else fetch_source ffmpeg; fi
  # The LGPL asks for the very source that was compiled.
  tar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --exclude=.pc --exclude=.git \
    --transform 's|^source|ffmpeg|S' -cf "$records/ffmpeg-source.tar" source
  cd source
  cat LICENSE.md COPYING.LGPLv2.1 >"$licences/FFmpeg.txt"
  # FFmpeg embeds these options, so they name no folder of this machine.
  ./configure --prefix=/ --cc="${cc##*/}" "${cross[@]}" --enable-pic --disable-debug --disable-doc \
    --disable-programs --disable-autodetect --disable-network --disable-everything \
    --disable-{avdevice,avfilter,swscale} "${demuxers[@]/#/--enable-demuxer=}" \
    "${decoders[@]/#/--enable-decoder=}" "${parsers[@]/#/--enable-parser=}"
  make -j "$(nproc)" DESTDIR="$prefix" install-libs install-headers
  rm "$prefix"/lib/pkgconfig/lib{av*,swresample}.pc
}

# Only what HTTPS needs. It reads no configuration and loads no module: those of the user's
# system are meant for another OpenSSL.
build_openssl() {
  fetch_source openssl
  cd source
  cp LICENSE.txt "$licences/OpenSSL.txt"
  CC=$cc AR=$triple-ar RANLIB=$triple-ranlib ./Configure "linux-${triple%%-*}" --prefix=/ \
    --libdir=lib --openssldir=/etc/ssl -fPIC -O2 no-{shared,module,dso,engine,autoload-config} \
    no-{tests,legacy,comp,dtls,srp,srtp,psk,cmp,cms,ct,ts,ec2m,dsa,ssl3,weak-ssl-ciphers} \
    no-{aria,bf,blake2,camellia,cast,des,idea,md4,mdc2,ocb,rc2,rc4,rmd160,scrypt,seed,siphash} \
    no-{siv,sm2,sm3,sm4,whirlpool}
  make -j "$(nproc)" build_libs
  make DESTDIR="$prefix" install_dev
}

build_zlib() {
  fetch_source zlib
  cd source
  cp LICENSE "$licences/zlib.txt"
  CC=$cc CHOST=$triple CFLAGS='-O2 -fPIC' ./configure --static --prefix="$prefix"
  make -j "$(nproc)" libz.a
  make install
}

# Schannel trusts the certificates of Windows itself. On Linux their place differs between
# distributions, so none is built in, and src/hub/certificates.cpp looks for them.
build_curl() {
  local tls=(-DCURL_USE_SCHANNEL=ON -DENABLE_UNICODE=ON)
  [[ $platform == windows* ]] ||
    tls=(-DCURL_{USE_OPENSSL,DISABLE_NTLM,DISABLE_OPENSSL_AUTO_LOAD_CONFIG}'=ON'
      -DCURL_CA_{BUNDLE,PATH}'=none')
  fetch_source curl
  cp source/COPYING "$licences/curl.txt"
  cmake_install source "${tls[@]}" -DHTTP_ONLY=ON -DCURL_ZLIB=OFF -DCURL_USE_{LIBPSL,LIBSSH2}=OFF \
    -DUSE_LIBIDN2=OFF -DBUILD_{CURL_EXE,TESTING}=OFF -DENABLE_MANUAL=OFF
}

# Only the converter, to which Harken hands its own copy of the dictionaries. OpenCC's own build
# would add the readers of its files, which need three more libraries, and run what it compiled.
build_opencc() {
  fetch_source opencc
  cp source/LICENSE "$licences/OpenCC.txt"
  cat >source/src/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.22)
project(opencc CXX)
configure_file(opencc_config.h.in opencc_config.h)
add_library(opencc Conversion.cpp ConversionChain.cpp Converter.cpp Dict.cpp DictEntry.cpp
            DictGroup.cpp Lexicon.cpp MaxMatchSegmentation.cpp TextDict.cpp UTF8Util.cpp)
target_include_directories(opencc PRIVATE ${PROJECT_BINARY_DIR})
target_compile_definitions(opencc PRIVATE Opencc_BUILT_AS_STATIC)
file(GLOB headers *.hpp)
install(FILES ${headers} ${PROJECT_BINARY_DIR}/opencc_config.h DESTINATION include/opencc)
install(TARGETS opencc DESTINATION lib)
END
  cmake_install source/src
}

build_utf8proc() {
  fetch_source utf8proc
  cp source/LICENSE.md "$licences/utf8proc.txt"
  cmake_install source
}

# Only its oldest way to record, which every Windows has. On Linux the system's is loaded instead.
build_portaudio() {
  fetch_source portaudio19
  cmake -G Ninja -B build -S source "${toolchain[@]}" -DCMAKE_BUILD_TYPE=Release \
    -DPA_{BUILD_SHARED,LIBNAME_ADD_SUFFIX,USE_ASIO,USE_DS,USE_WASAPI,USE_WDMKS}=OFF
  cmake --build build --target portaudio_static
  cp build/libportaudio*.a "$prefix/lib/libportaudio.a"
}

build_googletest() {
  cmake_install /usr/src/googletest -DCMAKE_CXX_FLAGS_RELEASE=-O1
}

# Copies, because /usr/include on a cross-compiler's path would hide its C library.
build_headers() {
  mkdir -p "$prefix"/{include,share/cmake,utf8cpp/lib/cmake}
  cp -rL /usr/include/{CLI,hwy,nlohmann,portaudio.h,utf8,utf8.h,utf8cpp} "$prefix/include"
  ln -sfn /usr/include/boost "$prefix/include/boost"
  cp -rL /usr/share/cmake/{CLI11,nlohmann_json} "$prefix/share/cmake"
  # This one expects to lie four folders below its prefix.
  cp -rL /usr/lib/*/cmake/utf8cpp "$prefix/utf8cpp/lib/cmake"
  # The whole file has two megabytes of names.
  sed -n '/^ Boost Software License - Version/,/^$/p' /usr/share/doc/libboost1.*-dev/copyright \
    >"$licences/Boost.txt"
  cp /usr/share/doc/portaudio19-dev/copyright "$licences/PortAudio.txt"
  cp /usr/share/doc/libcli11-dev/copyright "$licences/CLI11.txt"
  cat /usr/share/{doc/libhwy-dev/copyright,common-licenses/Apache-2.0} >"$licences/Highway.txt"
  cp /usr/share/doc/nlohmann-json3-dev/copyright "$licences/nlohmann-json.txt"
  cp /usr/share/doc/libutfcpp-dev/copyright "$licences/UTF8-CPP.txt"
  cat /usr/share/{doc/libgcc-s1/copyright,common-licenses/GPL-3} >"$licences/GCC-runtime.txt"
}

# zlib is copied without its import library, which CMake would prefer.
build_mingw() {
  cp /usr/x86_64-w64-mingw32/lib/libz.a "$prefix/lib"
  cp /usr/share/doc/libz-mingw-w64-dev/copyright "$licences/zlib.txt"
  cp /usr/share/doc/mingw-w64-common/copyright "$licences/MinGW-w64.txt"
}

build() {
  local record=$records/$1 recipe
  recipe=$(declare -f "build_$1" cmake_install && echo "$triple $prefix")
  if [[ $1 == ffmpeg && -n ${FFMPEG_SOURCE:-} ]]; then
    recipe+=$(tar --sort=name -c -C "$FFMPEG_SOURCE" . | sha256sum)
  fi
  if [[ -f $record && $(<"$record") == "$recipe" ]]; then
    echo "$1: up to date"
    return
  fi
  local start=$SECONDS
  mkdir -p "$work/$1" "$records" "$licences"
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

case $platform in
  linux) libraries=(ffmpeg) ;;
  linux-*) libraries=(ffmpeg headers zlib openssl curl opencc utf8proc) ;;
  windows) libraries=(ffmpeg headers mingw curl opencc utf8proc portaudio googletest) ;;
  windows-x64) libraries=(ffmpeg headers mingw curl opencc utf8proc portaudio) ;;
esac
for library in "${libraries[@]}"; do
  build "$library"
done
