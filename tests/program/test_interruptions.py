"""A run that is killed at any byte, or fills the disk, leaves nothing that passes for whole, and a rerun finishes."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import trustme
from limited import run

sys.path.append(str(Path(__file__).parents[1] / "packaging"))
from local_hub import LocalHub  # noqa: E402

KILLED = -signal.SIGXFSZ


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HARKEN_HOME", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture
def hub(data, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    with LocalHub((data / "fsmn-vad/fsmn-vad.gguf").read_bytes(), authority.issue_cert("localhost")) as hub:
        settings = {"HF_ENDPOINT": hub.url, "REQUESTS_CA_BUNDLE": "authority.pem", "no_proxy": "*"}
        for name, value in (settings | {"HF_HUB_OFFLINE": "0", "HF_HUB_DOWNLOAD_TIMEOUT": "600"}).items():
            monkeypatch.setenv(name, value)
        yield hub


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("dies", [True, False])
def test_a_download(harken, hub, store, dies):
    pull = [harken, "models", "pull", "fsmn-vad"]
    for stop in (0, 1, 700_000, len(hub.body) - 1):
        stopped = run(pull, file_bytes=stop, dies=dies)
        assert stopped.returncode == (KILLED if dies else 1)
        assert dies or "File too large" in stopped.stderr
        assert not (store / "models/fsmn-vad/fsmn-vad.gguf").exists()
    assert run(pull).returncode == 0
    assert hub.requests[-1] == f"GET bytes={len(hub.body) - 1}-"
    assert contents(store) == {"models/fsmn-vad/fsmn-vad.gguf": hub.body, "locks/fsmn-vad": b""}


def test_processes_share_a_download_whose_first_owner_is_killed(harken, hub, store):
    def pull():
        return subprocess.Popen([harken, "models", "pull", "fsmn-vad"], stderr=subprocess.PIPE, text=True)

    hub.stalls = True
    with pull() as first:
        try:
            assert hub.stalled.wait(600)
            hub.stalls = False
            others = [pull() for _ in range(3)]
            assert all("waiting for another download" in other.stderr.readline() for other in others)
        finally:
            first.kill()
    assert sum("downloading" in other.communicate(timeout=600)[1] for other in others) == 1
    assert [other.returncode for other in others] == [0, 0, 0]
    assert contents(store / "models") == {"fsmn-vad/fsmn-vad.gguf": hub.body}


def test_whispers_8_bit_copy(harken, data, store):
    shutil.copytree(os.environ["HARKEN_TEST_WHISPER_TINY"], store / "models/whisper-tiny", copy_function=os.symlink)
    command = [harken, "-q", "-m", "whisper-tiny", "--vad", "none", data / "toy/clips/en-short.flac"]
    for stop in (0, 100, 5_000_000):
        assert run(command, file_bytes=stop, dies=True).returncode == KILLED
        assert [path.suffix for path in (store / "derived").iterdir()] == [".harken-tmp"]
    full = run(command, file_bytes=5_000_000)
    assert full.returncode == 0 and "copy was not saved" in full.stderr and "window" in full.stdout
    assert not contents(store / "derived")
    assert run(command).stdout == full.stdout
    (copy,) = (store / "derived").iterdir()
    copy.unlink()
    assert run(command, file_bytes=100, dies=True).returncode == KILLED
    assert run([harken, "models", "remove", "whisper-tiny"]).returncode == 0
    assert not contents(store / "derived")


@pytest.mark.parametrize("dies", [True, False])
def test_a_folder_run(harken, data, dies):
    # The last is as long as a result's name can be.
    for name, clip in {"a": "en-hello", "day2/b": "en-short", "day2/" + "会" * 83: "en-fox"}.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(data / f"toy/clips/{clip}.flac", f"in/{name}.flac")
    model = ["-m", os.environ["HARKEN_TEST_SMALL_SENSEVOICE"], "--vad", "none"]
    command = [harken, *model, "in", "--format", "txt,json", "--skip-existing", "-o"]
    assert run([*command, "whole"]).returncode == 0
    whole = contents(Path("whole"))
    assert len(whole) == 6
    for stop in sorted(len(result) - 1 for result in whole.values()):
        stopped = run([*command, "out"], file_bytes=stop, dies=dies)
        assert stopped.returncode == (KILLED if dies else 1)
        assert dies or "File too large" in stopped.stderr
        results = {name: text for name, text in contents(Path("out")).items() if not name.endswith(".harken-tmp")}
        assert results.items() < whole.items()
    assert run([*command, "out"]).returncode == 0
    assert contents(Path("out")) == whole
