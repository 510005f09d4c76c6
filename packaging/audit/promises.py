"""What a release promises. The rest of the audit holds the files to it."""

from dataclasses import dataclass

PROGRAMS = ("harken", "llama-funasr-paraformer", "llama-funasr-sensevoice", "llama-funasr-vad")
LARGEST_ARCHIVE_BYTES = 25_000_000
NEWEST_GLIBC = (2, 28)
# The cubins of each toolkit's whole set, which also has PTX.
ARCHITECTURES = {12: (60, 61, 70, 75, 80, 86, 89, 90, 100, 120), 13: (75, 80, 86, 89, 90, 100, 120)}
EXTRA_SET = "harken-cuda13.kernels"
# Each NuGet package, and those whose exact version it pins.
NUGET_DEPENDENCIES: dict[str, list[str]] = {
    "Harken": [],
    "Harken.Backend.Cpu": ["Harken"],
    "Harken.Backend.Cuda12": ["Harken.Backend.Cpu"],
    "Harken.Backend.Cuda13": ["Harken.Backend.Cpu"],
}

_GLIBC = ("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1")
_WINDOWS = ("advapi32", "bcrypt", "crypt32", "kernel32", "msvcrt", "mswsock", "shlwapi", "winmm", "ws2_32")
_LICENCES = "Boost CLI11 FFmpeg GCC-runtime Highway OpenCC PortAudio UTF8-CPP curl nlohmann-json utf8proc zlib".split()
_CMAKE_PACKAGE = ("config", "config-version", "targets", "targets-release")


class Broken(Exception):
    """A promise that the files do not keep."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Broken(complaint)


def require_same(found: set[str], expected: set[str], what: str) -> None:
    differences = {"missing": expected - found, "unexpected": found - expected}
    complaints = [f"{kind} {what}: {', '.join(sorted(names))}" for kind, names in differences.items() if names]
    require(not complaints, "; ".join(complaints))


@dataclass(frozen=True)
class Platform:
    name: str
    machine: str  # as its file format calls it
    wheel_tag: str
    system_libraries: tuple[str, ...]

    @property
    def is_windows(self) -> bool:
        return self.name.startswith("windows")

    @property
    def has_kernels(self) -> bool:
        return self.name.endswith("x64")

    @property
    def programs(self) -> list[str]:
        return [name + ".exe" * self.is_windows for name in PROGRAMS]

    @property
    def nuget_library(self) -> str:
        runtime = self.name.replace("windows", "win")
        return f"runtimes/{runtime}/native/libharken.{'dll' if self.is_windows else 'so'}"

    def wheel(self, version: str) -> str:
        return f"harken-{version}-py3-none-{self.wheel_tag}.whl"

    def folder(self, version: str) -> str:
        return f"harken-{version}-{self.name}"

    def archive(self, version: str) -> str:
        return self.folder(version) + (".zip" if self.is_windows else ".tar.gz")

    def library(self, version: str) -> str:
        return "libharken.dll" if self.is_windows else f"lib/libharken.so.{version}"

    def soname(self, version: str) -> str:
        return "libharken.dll" if self.is_windows else f"libharken.so.{version.split('.')[0]}"

    def files(self, version: str) -> set[str]:
        names = {*self.programs, self.library(version), "include/harken.h", "include/harken.hpp"}
        names |= {"LICENSE", "README.txt", "THIRD_PARTY.md", "licences/RELINKING.md"}
        names |= {f"licences/{name}.txt" for name in _LICENCES}
        names |= {f"lib/cmake/harken/harken-{name}.cmake" for name in _CMAKE_PACKAGE}
        if self.is_windows:
            return names | {"lib/libharken.dll.a", "lib/harken.lib", "licences/MinGW-w64.txt"}
        return names | {"lib/libharken.so", f"lib/{self.soname(version)}", "licences/OpenSSL.txt"}


def nupkg(name: str, version: str) -> str:
    return f"{name}.{version}.nupkg"


PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform("linux-x64", "EM_X86_64", "manylinux_2_28_x86_64", (*_GLIBC, "ld-linux-x86-64.so.2")),
        Platform("linux-arm64", "EM_AARCH64", "manylinux_2_28_aarch64", (*_GLIBC, "ld-linux-aarch64.so.1")),
        Platform("windows-x64", "IMAGE_FILE_MACHINE_AMD64", "win_amd64", tuple(f"{name}.dll" for name in _WINDOWS)),
    )
}
