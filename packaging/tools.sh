#!/usr/bin/env bash
# Sourced from the repository's root by the scripts that need tools beyond Debian's packages.
# They are kept in $cache, which may be deleted at any time.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/harken-release

step() { printf '\n==== %s (at %d:%02d)\n' "$1" $((SECONDS / 60)) $((SECONDS % 60)); }

# conda_install NAME PACKAGE...: installs conda-forge's packages in $cache/NAME.
conda_install() {
  local prefix=$cache/$1
  shift
  [[ ! -f $prefix/packages.txt || $(<"$prefix/packages.txt") != "$*" ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "micromamba was not found, and is needed to install $*. Put it on the PATH." >&2
    exit 1
  fi
  rm -rf "$prefix"
  micromamba create --yes --prefix "$prefix" --override-channels -c conda-forge "$@" >&2
  echo "$*" >"$prefix/packages.txt"
}

# Linux's compilers, which link against glibc 2.28.
use_portable_compilers() {
  conda_install compilers gxx_impl_linux-{64,aarch64}=14.3 sysroot_linux-{64,aarch64}=2.28
  export PATH=$PATH:$cache/compilers/bin
}

# use_python FOLDER REQUIREMENTS
use_python() {
  [[ -x $1/bin/pip ]] || python3 -m venv "$1"
  export PATH=$1/bin:$PATH
  pip install --quiet --disable-pip-version-check --no-compile -r "$2"
}

# Without a server that stays, Wine would start its services anew for each program. It also needs
# wine64-preloader: otherwise a heap now and then lands on an address that Windows reserves, and
# that program fails to start without a word.
start_wine() {
  export WINEPREFIX=$cache/wine WINEDEBUG=-all
  mkdir -p "$WINEPREFIX"
  stop_wine
  wineserver --persistent
  trap stop_wine EXIT
  wineboot --init </dev/null >/dev/null 2>&1 # its services would hold a pipe open
}

stop_wine() {
  wineserver --kill || true # none may be running
  wineserver --wait
}

# The .NET SDK, which then reports nothing, asks no feed for updates, and leaves no server running.
use_dotnet() {
  conda_install dotnet dotnet-sdk=8
  export DOTNET_ROOT=$cache/dotnet/lib/dotnet DOTNET_CLI_HOME=$cache/dotnet-home
  export PATH=$DOTNET_ROOT:$PATH DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_LTTNG=0
  export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1
  export DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_ADD_GLOBAL_TOOLS_TO_PATH=false
  export MSBUILDDISABLENODEREUSE=1 DOTNET_CLI_USE_MSBUILD_SERVER=0 UseSharedCompilation=false
}
