"""Runs the real program against the emulated driver, on Linux and under Wine.

HARKEN_TEST_LINUX_BUILD and HARKEN_TEST_WINDOWS_BUILD are build folders whose programs embed a cuda12 set with
sm_120. HARKEN_TEST_CUDA13 is a cuda13 set with sm_120. The model and clips are named as for the other tests.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from machines import named


class Installation:
    """A copy of the program in a folder of its own, with a model and a clip."""

    def __init__(self, folder, build, wine):
        self.folder, self.wine = folder, wine
        self.emulators = build / "tests/cuda/emulator"
        self.program = folder / ("harken.exe" if wine else "harken")
        folder.mkdir()
        shutil.copy(build / "bin" / self.program.name, self.program)
        data = named("HARKEN_TEST_DATA")
        shutil.copy(named("HARKEN_TEST_SMALL_SENSEVOICE"), folder / "model.gguf")
        shutil.copy(data / "fsmn-vad/fsmn-vad.gguf", folder)
        shutil.copy(data / "toy/clips/en-short.flac", folder / "clip.flac")

    def add_cuda13(self):
        return Path(shutil.copy(named("HARKEN_TEST_CUDA13"), self.folder / "harken-cuda13.kernels"))

    def call(self, machine, *arguments, path="blackwell"):
        """The arguments for subprocess. `machine` describes the driver, or is None for a machine that has none."""
        environment = os.environ | {"HARKEN_TEST_MACHINE": json.dumps(machine), "HARKEN_HOME": "store"}
        command = [self.program, *arguments]
        if self.wine:
            installed = Path(self.wine["WINEPREFIX"]) / "drive_c/windows/system32/nvcuda.dll"
            installed.unlink(missing_ok=True)
            if machine is not None:
                shutil.copy(self.emulators / path / "nvcuda.dll", installed)
            environment |= self.wine
            command.insert(0, "wine")
        elif machine is not None:
            environment["LD_LIBRARY_PATH"] = str(self.emulators / path)
        return {"args": command, "cwd": self.folder, "env": environment, "encoding": "utf-8"}

    def run(self, machine, *arguments, **options):
        return subprocess.run(
            **self.call(machine, *arguments, **options), capture_output=True, timeout=300, check=False
        )

    def transcribe(self, machine, *arguments, **options):
        return self.run(machine, "-m", "model.gguf", "clip.flac", *arguments, **options)


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    """A Wine of its own, since the driver has to go in its System32."""
    prefix = tmp_path_factory.mktemp("wine")
    settings = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}

    def call(*command):
        nothing = subprocess.DEVNULL  # Wine's services would hold a pipe open
        subprocess.run(command, env=os.environ | settings, stdin=nothing, stdout=nothing, stderr=nothing, check=True)

    call("wineserver", "--persistent")
    call("wineboot", "--init")
    yield settings
    call("wineserver", "--kill")
    shutil.rmtree(prefix, ignore_errors=True)


@pytest.fixture
def linux(tmp_path):
    return Installation(tmp_path / "linux", named("HARKEN_TEST_LINUX_BUILD"), None)


@pytest.fixture
def windows(tmp_path, request):
    build = named("HARKEN_TEST_WINDOWS_BUILD")
    return Installation(tmp_path / "程序 folder", build, request.getfixturevalue("wine"))


@pytest.fixture(params=["linux", "windows"])
def harken(request):
    return request.getfixturevalue(request.param)
