"""Each kind of check must fail when an archive is tampered with, and say why."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from conftest import ROOT
from contents import Unpacked, sha256
from promises import EXTRA_SET
from running import Case

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="tampering needs Linux's tools")


@dataclass
class Copy:
    """One archive, unpacked for changing, with the other downloads beside it."""

    unpacked: Unpacked
    dist: Path
    case: Case
    architectures: list[int]

    @property
    def archive(self) -> Path:
        return self.dist / self.unpacked.platform.archive(self.unpacked.version)

    def pack(self) -> None:
        folder = self.unpacked.folder
        if self.unpacked.platform.is_windows:
            subprocess.run(["zip", "-qr1", self.archive, folder.name], cwd=folder.parent, check=True)
        else:
            with tarfile.open(self.archive, "w:gz", compresslevel=1) as tar:
                tar.add(folder, folder.name)
        files = [path for path in self.dist.iterdir() if path.name != "SHA256SUMS"]
        (self.dist / "SHA256SUMS").write_text("".join(f"{sha256(path)}  {path.name}\n" for path in files))

    def audit(self) -> dict[str, str]:
        """The reason of each check that failed."""
        command: list[str | Path] = [sys.executable, ROOT / "packaging/audit", self.dist]
        command += ["--report", "report.json", "--vad", "none", "--archives-only"]
        command += ["--platforms", self.unpacked.platform.name, "--case", self.case.model, self.case.clip]
        command += [self.case.text, "--architectures", *map(str, self.architectures)]
        status = subprocess.run(command, check=False).returncode
        failures = json.loads(Path("report.json").read_text())["failures"]
        assert status == (1 if failures else 0)
        return {failure["check"]: failure["reason"] for failure in failures}

    def fails(self, check: str, reason: str) -> None:
        self.pack()
        failures = self.audit()
        assert list(failures) == [check]
        assert reason in failures[check]

    def edit_set(self, edit: Callable[[dict[str, Any], list[bytes]], None]) -> bytes:
        """The library's set after `edit` of its header and images, with a table that matches them."""
        data = self.unpacked.library.read_bytes()
        opening = find_set(data)
        header, images, end = json.loads(opening[0]), [], opening.end()
        for entry in header["images"]:
            images.append(data[end : end + entry["bytes"]])
            end += entry["bytes"]
        edit(header, images)
        for entry, image in zip(header["images"], images, strict=True):
            entry.update(bytes=len(image), sha256=hashlib.sha256(image).hexdigest())
        return json.dumps(header, separators=(",", ":")).encode() + b"\n" + b"".join(images)

    def embed(self, kernel_set: bytes) -> None:
        """The old set becomes zeros, or the two together would fail the check of size too."""
        data = self.unpacked.library.read_bytes()
        opening = find_set(data)
        start, end = opening.start(), opening.end() + sum(each["bytes"] for each in json.loads(opening[0])["images"])
        self.unpacked.library.write_bytes(data[:start] + bytes(end - start) + data[end:] + kernel_set)


def find_set(library: bytes) -> re.Match[bytes]:
    opening = re.search(rb'\{"format":"harken-kernels","build":"\w+".*\n', library)
    assert opening
    return opening


def replace(path: Path, old: bytes, new: bytes) -> None:
    data = path.read_bytes()
    assert old in data
    path.write_bytes(data.replace(old, new))


@pytest.fixture
def platform() -> str:
    return "linux-x64"


@pytest.fixture
def copy(unpack: Callable[[str], Unpacked], platform: str, dist: Path, case: Case, tmp_path: Path) -> Copy:
    original = unpack(platform)
    folder = shutil.copytree(original.folder, tmp_path / original.folder.name, symlinks=True)
    (tmp_path / "dist").mkdir()
    for path in [dist / "RELINKING.md", *dist.glob("*-ffmpeg-source.*")]:
        (tmp_path / "dist" / path.name).symlink_to(path)
    kernels = original.read_kernels()
    assert kernels
    return Copy(Unpacked(original.platform, original.version, folder), tmp_path / "dist", case, kernels.cubins)


on_both = pytest.mark.parametrize("platform", ["linux-x64", "windows-x64"])
on_windows = pytest.mark.parametrize("platform", ["windows-x64"])


def write_notes() -> subprocess.CompletedProcess[str]:
    command = [sys.executable, str(ROOT / "packaging/release_notes.py"), "report.json"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@on_windows
def test_an_untouched_archive_passes_and_its_notes_claim_only_what_ran(copy: Copy) -> None:
    copy.pack()
    assert copy.audit() == {}
    compiled_for, ran_on = write_notes().stdout.split("## Ran on")
    assert f"sm_{copy.architectures[0]}" in compiled_for
    assert "| Wine |" in ran_on and "| Windows |" not in ran_on
    assert "sm_" not in ran_on and "not run on Windows itself" in ran_on and "No GPU" in ran_on


@on_windows
def test_wrong_text_fails_and_gets_no_notes(copy: Copy) -> None:
    copy.case = Case(copy.case.model, copy.case.clip, copy.case.text + " more")
    copy.fails(f"Wine: text of {Path(copy.case.model).name}", "it heard")
    notes = write_notes()
    assert notes.returncode == 1 and notes.stdout == "" and "failed" in notes.stderr


@on_windows
def test_a_program_that_quits_with_no_text_and_no_message(copy: Copy) -> None:
    compiler = ["x86_64-w64-mingw32-gcc-posix", "-xc", "-", "-o", str(copy.unpacked.programs[0])]
    subprocess.run(compiler, input=b"int main(void) { return 0; }", check=True)
    copy.pack()
    assert list(copy.audit()) == [
        "Wine: version",
        "Wine: doctor",
        "Wine: --backend cuda without a card",
        f"Wine: text of {Path(copy.case.model).name}",
    ]


@on_windows
def test_a_set_that_its_own_library_would_refuse(copy: Copy) -> None:
    kernels = copy.unpacked.read_kernels()
    assert kernels
    replace(copy.unpacked.library, f'"build":"{kernels.build}"'.encode(), b'"build":"0000000000000000"')
    copy.fails("Wine: doctor", "it refuses cuda12")


def test_a_missing_download(copy: Copy) -> None:
    next(copy.dist.glob("*-ffmpeg-source.*")).unlink()
    copy.fails("downloads", "missing downloads: harken-")


def test_a_download_of_another_version(copy: Copy) -> None:
    (copy.dist / "harken-0.0.1-windows-x64.zip").touch()
    copy.fails("downloads", "should hold one version")


def test_a_changed_download(copy: Copy) -> None:
    copy.pack()
    replace(copy.dist / "SHA256SUMS", sha256(copy.archive).encode(), b"0" * 64)
    assert copy.audit() == {"digests": f"{copy.archive.name} does not match its digest"}


@on_both
def test_a_truncated_archive(copy: Copy) -> None:
    copy.pack()
    os.truncate(copy.archive, 100_000)
    assert list(copy.audit()) == ["digests", "files"]


def test_an_archive_that_is_too_large(copy: Copy) -> None:
    (copy.unpacked.folder / "README.txt").write_bytes(os.urandom(25_000_000))
    copy.fails("size", "the limit is 25000000")


@on_both
def test_a_missing_licence_and_a_stray_file(copy: Copy) -> None:
    (copy.unpacked.folder / "licences/FFmpeg.txt").rename(copy.unpacked.folder / "stray")
    copy.fails("files", "missing files: licences/FFmpeg.txt; unexpected files: stray")


def test_a_program_that_is_not_executable(copy: Copy) -> None:
    copy.unpacked.programs[0].chmod(0o644)
    copy.fails("files", "harken is not executable")


def test_a_cmake_package_of_another_version(copy: Copy) -> None:
    replace(copy.unpacked.folder / "lib/cmake/harken/harken-config-version.cmake", b'_VERSION "', b'_VERSION "9')
    copy.fails("version", "the CMake package is not of version")


def test_a_program_for_another_processor(copy: Copy) -> None:
    with copy.unpacked.programs[0].open("r+b") as program:
        program.seek(18)  # e_machine
        program.write(bytes([183]))
    copy.fails("machine", "harken is for EM_AARCH64")


def test_a_linux_library_that_needs_more_than_glibc(copy: Copy) -> None:
    replace(copy.unpacked.library, b"libpthread.so.0\0", b"libcublas.so.12\0")
    copy.fails("imports", "needs libcublas.so.12")


def test_a_search_path_of_the_build_machine(copy: Copy) -> None:
    replace(copy.unpacked.programs[0], b"$ORIGIN/lib:", b"/builds/lib:")
    copy.fails("imports", 'looks for libraries in "/builds/lib"')


@on_windows
def test_a_windows_library_that_needs_more_than_the_system(copy: Copy) -> None:
    replace(copy.unpacked.library, b"KERNEL32.dll\0", b"vcomp140.dll\0")
    copy.fails("imports", "libharken.dll needs vcomp140.dll")


def test_a_newer_glibc(copy: Copy) -> None:
    replace(copy.unpacked.library, b"GLIBC_2.17\0", b"GLIBC_2.29\0")
    copy.fails("glibc", "needs GLIBC_2.29")


@on_both
def test_a_foreign_export(copy: Copy) -> None:
    replace(copy.unpacked.library, b"harken_version\0", b"avutil_version\0")
    copy.fails("exports", "missing exports: harken_version; unexpected exports: avutil_version")


@on_both
def test_a_missing_architecture(copy: Copy) -> None:
    copy.architectures.append(121)
    copy.fails("kernels", "missing cubins: sm_121")


def test_a_cubin_that_is_not_what_the_table_says(copy: Copy) -> None:
    copy.embed(copy.edit_set(lambda header, _: header["images"][-1].update(architecture=121)))
    copy.fails("kernels", "_121 is really for")


def test_a_damaged_image(copy: Copy) -> None:
    kernel_set = copy.edit_set(lambda *_: None)
    copy.embed(kernel_set[:-1] + bytes([kernel_set[-1] ^ 1]))
    copy.fails("kernels", "is damaged")


def test_an_image_that_lacks_a_kernel(copy: Copy) -> None:
    def add_poor_ptx(header: dict[str, Any], images: list[bytes]) -> None:
        header["images"].append({"architecture": 121, "ptx": True})
        images.append(b".target sm_121\n.entry harken_nothing\n")

    copy.embed(copy.edit_set(add_poor_ptx))
    copy.fails("kernels", "compute_121 lacks the kernels harken_")


def test_a_library_with_no_kernels(copy: Copy) -> None:
    copy.embed(b"")
    copy.fails("kernels", "there are 0 kernel sets")


def test_a_program_with_its_own_copy_of_the_kernels(copy: Copy) -> None:
    with copy.unpacked.programs[0].open("ab") as program:
        program.write(b'{"format":"harken-kernels","build":"0"}\n')
    copy.fails("kernels", "harken should hold no kernel set")


def test_an_extra_set_from_the_wrong_toolkit(copy: Copy) -> None:
    (copy.dist / EXTRA_SET).write_bytes(copy.edit_set(lambda *_: None))
    copy.fails("kernels", "from toolkit 12.9, not 13")


def test_a_stale_extra_set(copy: Copy) -> None:
    (copy.dist / EXTRA_SET).write_bytes(copy.edit_set(lambda header, _: header.update(build="0", toolkit=13000)))
    copy.fails("one build of the kernels", "the sets are of the builds 0, ")
