"""These tests install the packages in HARKEN_TEST_DIST, as users do. docs/testing.md lists what else they need."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
import trustme
from local_hub import LocalHub
from machines import named
from processes import run


@pytest.fixture(scope="session")
def dist() -> Path:
    return named("HARKEN_TEST_DIST")


@pytest.fixture(scope="session")
def wheel(dist: Path) -> Path:
    (found,) = dist.glob("harken-*linux*x86_64.whl")
    return found


@pytest.fixture(scope="session")
def harken(wheel: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[ModuleType]:
    """The wheel's package, for this process and those that it starts."""
    site = tmp_path_factory.mktemp("site")
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", site, wheel)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setenv("PYTHONPATH", str(site))
        yield __import__("harken")


@pytest.fixture(scope="session")
def inputs(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The small SenseVoice with the VAD beside it, and clips of its speech, in a folder with an awkward name."""
    folder, data = tmp_path_factory.mktemp("inputs") / "输入 files", named("HARKEN_TEST_DATA")
    folder.mkdir()
    shutil.copy(named("HARKEN_TEST_SMALL_SENSEVOICE"), folder / "model.gguf")
    shutil.copy(data / "fsmn-vad/fsmn-vad.gguf", folder)
    short, pauses = data / "toy/clips/en-short.flac", data / "toy/clips/en-pauses.flac"
    for clip in (short, pauses, data / "toy/clips/zh-short.flac", data / "toy/clips/homophone-night.flac"):
        shutil.copy(clip, folder)
    for name, arguments in {
        "short.f32": ["-i", short, "-f", "f32le"],
        "pauses.f32": ["-i", pauses, "-f", "f32le"],
        "stereo-48k.f32": ["-i", short, "-ar", "48000", "-ac", "2", "-f", "f32le"],
        "index-last.m4a": ["-i", pauses],
        "sides.wav": ["-i", short, "-af", "pan=stereo|c1=c0"],
        "long.wav": ["-stream_loop", "300", "-i", pauses],
    }.items():
        run("ffmpeg", "-v", "error", *arguments, folder / name)
    (folder / "not-audio.wav").write_text("These are words, and no recording. " * 50)
    return folder


@pytest.fixture(scope="session")
def real_speech() -> tuple[Path, str]:
    """A person's recording for whisper-tiny, and some of their words."""
    named("HARKEN_TEST_WHISPER_TINY")
    return named("HARKEN_TEST_DATA") / "speech/jfk.wav", "what your country can do for you"


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """A store of the tests' own, with the VAD and whisper-tiny if they are at hand."""
    store = tmp_path_factory.mktemp("store")
    if data := os.environ.get("HARKEN_TEST_DATA"):
        shutil.copytree(Path(data, "fsmn-vad"), store / "models/fsmn-vad")
    if tiny := os.environ.get("HARKEN_TEST_WHISPER_TINY"):
        shutil.copytree(tiny, store / "models/whisper-tiny")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARKEN_HOME", str(store))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield


@pytest.fixture
def hub(inputs: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[LocalHub]:
    """Serves the VAD. The folder tmp_path/store has "sensevoice" and nothing else."""
    (tmp_path / "store/models/sensevoice").mkdir(parents=True)
    shutil.copy(inputs / "model.gguf", tmp_path / "store/models/sensevoice/sensevoice-small-q8.gguf")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    for name in list(os.environ):
        if name.upper().startswith(("HF_", "SSL_CERT_")) or name.upper().endswith(("_CA_BUNDLE", "_PROXY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with LocalHub((inputs / "fsmn-vad.gguf").read_bytes(), authority.issue_cert("localhost")) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


@pytest.fixture
def driver() -> Callable[[dict[str, Any] | None], dict[str, str]]:
    """The environment of a machine with the emulated driver, or with none."""
    emulator = named("HARKEN_TEST_LINUX_BUILD") / "tests/cuda/emulator/blackwell"

    def environment(machine: dict[str, Any] | None) -> dict[str, str]:
        if machine is not None:
            return {"LD_LIBRARY_PATH": str(emulator), "HARKEN_TEST_MACHINE": json.dumps(machine)}
        probe = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"]
        if subprocess.run(probe, capture_output=True, check=False).returncode == 0:
            pytest.skip("this machine has a real driver")
        return {}

    return environment
