"""What the wheels and the NuGet packages hold. Their native code is held to that of the archives."""

import base64
import csv
import dataclasses
import email
import hashlib
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from contents import Unpacked
from kernel_sets import count_sets
from promises import NUGET_DEPENDENCIES, Platform, require, require_same

_PYTHON_SOURCE = Path(__file__).resolve().parents[2] / "bindings/python"


def _read(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as package:
        names = package.namelist()
        require(len({name.lower() for name in names}) == len(names), "two names differ only in case, or not at all")
        return {name: package.read(name) for name in names}


def _licences(platform: Platform, version: str) -> set[str]:
    return {name for name in platform.files(version) if name.startswith("licences/")}


def check_wheel(path: Path, archive: Unpacked) -> None:
    files, platform, version = _read(path), archive.platform, archive.version
    about = f"harken-{version}.dist-info"
    program = f"harken/native/{platform.programs[0]}"
    binaries = {program: archive.programs[0], f"harken/native/{platform.soname(version)}": archive.library}
    expected = {source.relative_to(_PYTHON_SOURCE).as_posix() for source in _PYTHON_SOURCE.glob("harken/**/*.py")}
    expected |= {"harken/py.typed", *binaries, *(f"harken/native/{name}" for name in _licences(platform, version))}
    expected |= {f"{about}/{name}" for name in ("METADATA", "RECORD", "WHEEL", "entry_points.txt")}
    require_same(set(files), expected | {f"{about}/licenses/LICENSE", f"{about}/licenses/THIRD_PARTY.md"}, "files")

    for name, original in binaries.items():
        require(files[name] == original.read_bytes(), f"{name} is not the archive's")
    with zipfile.ZipFile(path) as wheel:
        require(platform.is_windows or wheel.getinfo(program).external_attr >> 16 & 0o111, "harken is not executable")
    tags = email.message_from_bytes(files[f"{about}/WHEEL"]).get_all("Tag")
    require(tags == [f"py3-none-{platform.wheel_tag}"], f"its tags are {tags}")
    metadata = email.message_from_bytes(files[f"{about}/METADATA"])
    require(metadata["Version"] == version, f"it is of version {metadata['Version']}")
    for dependency in metadata.get_all("Requires-Dist", []):
        require("extra ==" in dependency, f"it needs {dependency}")

    recorded = {row[0]: row[1] for row in csv.reader(files.pop(f"{about}/RECORD").decode().splitlines())}
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        require(recorded.get(name) == f"sha256={digest}", f"{name} does not match RECORD")


def unpack_wheel(path: Path, archive: Unpacked, into: Path) -> Unpacked:
    """Only its program can be used."""
    shutil.unpack_archive(path, into, "zip")
    unpacked = dataclasses.replace(archive, folder=into / "harken/native")
    unpacked.programs[0].chmod(0o755)
    return unpacked


def _read_nupkg(path: Path, name: str, version: str, expected: set[str]) -> dict[str, bytes]:
    files = _read(path)
    own = {each for each in files if not each.startswith(("_rels/", "package/", "[Content_Types]"))}
    require_same(own, {f"{name}.nuspec", "dotnet.md", *expected}, "files")
    description = ElementTree.fromstring(files[f"{name}.nuspec"])
    said = (description.findtext(".//{*}id"), description.findtext(".//{*}version"))
    require(said == (name, version), f"it calls itself {said}")
    pins = {f"{each.get('id')} {each.get('version')}" for each in description.iterfind(".//{*}dependency")}
    require_same(pins, {f"{other} [{version}]" for other in NUGET_DEPENDENCIES[name]}, "dependencies")
    return files


def check_managed_package(path: Path, version: str) -> None:
    _read_nupkg(path, "Harken", version, {"lib/net8.0/Harken.dll", "lib/net8.0/Harken.xml"})


def check_cpu_package(path: Path, version: str, platforms: list[Platform]) -> None:
    expected = {"lib/net8.0/_._", "THIRD_PARTY.md", "licences/Harken.txt"}
    for platform in platforms:
        expected |= {platform.nuget_library, *_licences(platform, version)}
    _read_nupkg(path, "Harken.Backend.Cpu", version, expected)


def read_cuda_package(path: Path, version: str, toolkit: int) -> bytes:
    """Returns its kernel set."""
    name, kernels = f"Harken.Backend.Cuda{toolkit}", f"kernels/harken-cuda{toolkit}.kernels"
    expected = {"lib/net8.0/_._", kernels, f"buildTransitive/net8.0/{name}.targets"}
    return _read_nupkg(path, name, version, expected)[kernels]


def with_library_of_cpu_package(path: Path, archive: Unpacked, into: Path) -> Unpacked:
    """A copy of the archive with the package's library, which has passed the checks of an archive's."""
    with zipfile.ZipFile(path) as package:
        library = package.read(archive.platform.nuget_library)
    require(count_sets(library) == 0, "the library should hold no kernel set")
    if kernels := archive.read_kernels():
        require(kernels.build.encode() in library, "the library is of another build than the kernels")
    copy = dataclasses.replace(archive, folder=shutil.copytree(archive.folder, into, symlinks=True))
    copy.library.write_bytes(library)
    copy.check_machine()
    copy.check_imports()
    copy.check_exports()
    if not archive.platform.is_windows:
        copy.check_glibc()
    return copy
