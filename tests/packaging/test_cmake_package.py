"""Other projects link Harken through find_package: from an archive, and after `cmake --install`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
from conftest import ROOT
from contents import Unpacked
from running import Case, Machine, windows_machine, words

HERE = Path(__file__).parent
needs_linux = pytest.mark.skipif(sys.platform == "win32", reason="this is not Linux")


def build(source: Path, folder: str, *options: str | Path) -> Path:
    """With Visual Studio on Windows."""
    generator = [] if sys.platform == "win32" else ["-GNinja"]
    subprocess.run(["cmake", *generator, "-S", source, "-B", folder, *options], check=True)
    subprocess.run(["cmake", "--build", folder, "--config", "Release", "-j", str(os.cpu_count())], check=True)
    return Path(folder).absolute()


def assert_consumers_transcribe(prefix: Path, case: Case, *, for_windows: bool = False) -> None:
    is_cross = for_windows and sys.platform != "win32"
    toolchain = [f"--toolchain={ROOT}/packaging/mingw-w64.cmake"] * is_cross
    built = build(HERE / "consumer", "consumer", f"-DCMAKE_PREFIX_PATH={prefix}", *toolchain)
    for name in ("from_c", "from_cpp"):
        program = windows_machine(built / f"{name}.exe") if for_windows else Machine("Linux", [built / name])
        assert words(program.succeed(case.model, case.clip).stdout) == words(case.text)


@pytest.mark.parametrize("platform", ["linux-x64", "windows-x64"])
def test_an_archive_is_a_package(unpack: Callable[[str], Unpacked], platform: str, case: Case, tmp_path: Path) -> None:
    unpacked = unpack(platform)
    prefix = shutil.copytree(unpacked.folder, tmp_path / "moved here", symlinks=True)
    assert_consumers_transcribe(prefix, case, for_windows=unpacked.platform.is_windows)


@needs_linux
def test_a_linker_like_microsofts_links_the_library(unpack: Callable[[str], Unpacked], tmp_path: Path) -> None:
    prefix = shutil.copytree(unpack("windows-x64").folder, tmp_path / "prefix")
    built = build(HERE / "consumer_without_runtime", "consumer", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "harken.lib" in (built / "build.ninja").read_text()
    shutil.copy(prefix / "libharken.dll", built)
    file_error = 3
    assert windows_machine(built / "status.exe").run().returncode == file_error


@needs_linux
def test_a_clone_installs_and_transcribes(case: Case, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), clone], check=True)
    monkeypatch.setenv("CCACHE_BASEDIR", str(clone))  # so that the objects of build/ serve
    # The kernels are left out, because compiling them would be most of this test's time.
    monkeypatch.setenv("CMAKE_ARGS", os.environ.get("CMAKE_ARGS", "") + " -DHARKEN_CUDA=OFF")
    subprocess.run([clone / "scripts/build", "harken", "harken_program"], check=True)
    subprocess.run(["cmake", "--install", clone / "build", "--prefix", prefix], check=True)
    shutil.rmtree(clone)

    Machine("Linux", [prefix / "bin/harken"]).transcribe(case, ["--vad", "none"])
    assert_consumers_transcribe(prefix, case)
