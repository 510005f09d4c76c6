"""The checks that run nothing: the folder of downloads, and what each archive holds."""

import hashlib
import os
import re
import subprocess
import tarfile
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from binaries import Binary, read_binary
from kernel_sets import KernelSet, count_sets, read_set
from promises import EXTRA_SET, LARGEST_ARCHIVE_BYTES, NEWEST_GLIBC, PLATFORMS, Platform, nupkg, require, require_same

_binary = cache(read_binary)


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def find_version(dist: Path) -> str:
    require(dist.is_dir(), f"{dist} is not a folder; packaging/build-archives makes it")
    versions = {match[1] for path in dist.iterdir() if (match := re.match(r"harken-(\d+\.\d+\.\d+)-", path.name))}
    require(len(versions) == 1, f"{dist} should hold one version, but has {sorted(versions)}")
    return versions.pop()


def built_platforms(dist: Path, version: str) -> list[Platform]:
    return [platform for platform in PLATFORMS.values() if (dist / platform.archive(version)).exists()]


def package_names(dist: Path, version: str) -> set[str]:
    """The wheels and NuGet packages that belong with the archives and the kernel set in `dist`."""
    platforms = built_platforms(dist, version)
    names = ["Harken", "Harken.Backend.Cpu"]
    names += ["Harken.Backend.Cuda12"] * any(platform.has_kernels for platform in platforms)
    names += ["Harken.Backend.Cuda13"] * (dist / EXTRA_SET).exists()
    return {nupkg(name, version) for name in names} | {platform.wheel(version) for platform in platforms}


def check_downloads(dist: Path, version: str, platforms: list[Platform], *, with_packages: bool) -> None:
    source = f"harken-{version}-ffmpeg-source.tar.gz"
    needed = {"SHA256SUMS", "RELINKING.md", source, *(platform.archive(version) for platform in platforms)}
    needed |= package_names(dist, version) if with_packages else set()
    optional = {EXTRA_SET, *(platform.archive(version) for platform in PLATFORMS.values())} - needed
    require_same({path.name for path in dist.iterdir()} - optional, needed, "downloads")
    with tarfile.open(dist / source) as tar:
        require(any(member.name == "ffmpeg/configure" for member in tar), f"{source} is not FFmpeg's source")


def check_digests(dist: Path) -> None:
    listed = {line[66:]: line[:64] for line in (dist / "SHA256SUMS").read_text().splitlines()}
    require_same(set(listed), {path.name for path in dist.iterdir()} - {"SHA256SUMS"}, "lines of SHA256SUMS")
    for name, digest in listed.items():
        require(sha256(dist / name) == digest, f"{name} does not match its digest")


def check_size(archive: Path) -> None:
    size = archive.stat().st_size
    require(size < LARGEST_ARCHIVE_BYTES, f"it has {size} bytes, and the limit is {LARGEST_ARCHIVE_BYTES}")


def check_architectures(kernels: KernelSet, toolkit: int, architectures: list[int], *, whole: bool) -> None:
    require(kernels.toolkit.startswith(f"{toolkit}."), f"the set is from toolkit {kernels.toolkit}, not {toolkit}")
    require_same({f"sm_{n}" for n in kernels.cubins}, {f"sm_{n}" for n in architectures}, "cubins")
    require(kernels.ptx or not whole, "there is no PTX for later cards")


@dataclass
class Unpacked:
    platform: Platform
    version: str
    folder: Path

    @classmethod
    def of(cls, dist: Path, platform: Platform, version: str, into: Path) -> "Unpacked":
        archive = dist / platform.archive(version)
        into.mkdir(parents=True)
        if platform.is_windows:
            with zipfile.ZipFile(archive) as opened:
                opened.extractall(into)
        else:
            subprocess.run(["tar", "-xf", archive, "-C", into], check=True)
        require_same({path.name for path in into.iterdir()}, {platform.folder(version)}, "entries at the top")
        return cls(platform, version, into / platform.folder(version))

    @property
    def library(self) -> Path:
        return self.folder / self.platform.library(self.version)

    @property
    def programs(self) -> list[Path]:
        return [self.folder / name for name in self.platform.programs]

    def binaries(self) -> dict[str, Binary]:
        return {path.name: _binary(path) for path in (self.library, *self.programs)}

    def check_files(self) -> None:
        paths = [path for path in self.folder.rglob("*") if not path.is_dir()]
        names = {path.relative_to(self.folder).as_posix() for path in paths}
        require_same(names, self.platform.files(self.version), "files")
        for path in paths:
            require(path.is_file() and path.stat().st_size > 0, f"{path.name} is empty, or a link to nothing")
        for path in self.programs:
            require(self.platform.is_windows or os.access(path, os.X_OK), f"{path.name} is not executable")

    def check_version(self) -> None:
        text = (self.folder / "lib/cmake/harken/harken-config-version.cmake").read_text()
        require(f'set(PACKAGE_VERSION "{self.version}")' in text, f"the CMake package is not of version {self.version}")

    def check_machine(self) -> None:
        for name, binary in self.binaries().items():
            require(binary.machine == self.platform.machine, f"{name} is for {binary.machine}")

    def check_imports(self) -> None:
        for name, binary in self.binaries().items():
            foreign = binary.imports - {*self.platform.system_libraries, self.platform.soname(self.version)}
            require(not foreign, f"{name} needs {', '.join(sorted(foreign))}")
            for folder in binary.search_paths:
                require(folder.startswith("$ORIGIN"), f'{name} looks for libraries in "{folder}"')

    def check_glibc(self) -> str:
        """Returns the oldest glibc that will do."""
        newest = (0, 0)
        for name, binary in self.binaries().items():
            for version in binary.symbol_versions:
                match = re.fullmatch(r"GLIBC_(\d+)\.(\d+)(\.\d+)?", version)
                require(match and (int(match[1]), int(match[2])) <= NEWEST_GLIBC, f"{name} needs {version}")
                assert match
                newest = max(newest, (int(match[1]), int(match[2])))
        return "{}.{}".format(*newest)

    def check_exports(self) -> None:
        header = (self.folder / "include/harken.h").read_text(encoding="utf-8")
        declared = set(re.findall(r"^HARKEN_API[^(]*\b(harken_\w+)\(", header, re.MULTILINE))
        require_same(_binary(self.library).exports, declared, "exports")

    def read_kernels(self) -> KernelSet | None:
        without = self.programs if self.platform.has_kernels else [*self.programs, self.library]
        for path in without:
            require(count_sets(path.read_bytes()) == 0, f"{path.name} should hold no kernel set")
        return read_set(self.library.read_bytes()) if self.platform.has_kernels else None
