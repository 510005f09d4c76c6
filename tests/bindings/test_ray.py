"""harken.ray on a cluster of this machine alone."""

import contextlib
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest
from processes import PAUSES, ROOT, SHORT, run

# Ray reads this as it is imported. Despite its name, it keeps Ray on the loopback address on any system.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
ray = pytest.importorskip("ray")
psutil = pytest.importorskip("psutil")


@pytest.fixture(scope="module")
def cluster(harken):
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Without this file Ray asks the clouds' metadata addresses where it is, even with its statistics off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        patch.setenv("HOME", folder)
        patch.setenv("PYTHONPATH", str(Path(__file__).parent / "loopback_only"), prepend=os.pathsep)
        # Two for the workers, and the rest for reading and writing.
        settings = {"num_cpus": 3, "num_gpus": 0, "object_store_memory": 200 << 20}
        context = ray.init(address="local", include_dashboard=False, _temp_dir=folder, **settings)
        try:
            patch.setenv("RAY_ADDRESS", context.address_info["gcs_address"])
            ray.data.DataContext.get_current().enable_progress_bars = False
            yield __import__("harken.ray").ray
        finally:
            ray.shutdown()
        refused = Path(folder, "refused.txt")
        assert not refused.exists(), refused.read_text()


def workers():
    """Those of this process's descendants that hold a model."""
    found = []
    for process in psutil.Process().children(recursive=True):
        try:
            if any(mapping.path.endswith("libharken.so.0") for mapping in process.memory_maps()):
                found.append(process.pid)
        except psutil.NoSuchProcess:
            continue
    return found


def holds(pid, path):
    with contextlib.suppress(OSError):
        return any(os.readlink(link) == str(path) for link in Path(f"/proc/{pid}/fd").iterdir())
    return False


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def in_background(action):
    """On a daemon thread, so that a failed test does not leave pytest waiting for it."""
    future = Future()
    threading.Thread(target=lambda: future.set_result(action()), daemon=True).start()
    return future


def test_no_row_is_lost_or_doubled_when_a_worker_is_killed(cluster, inputs, tmp_path):
    """One row is a pipe that holds its worker in the middle of a batch. The retry finds a file there."""
    names = ["en-short.flac", "en-pauses.flac", "not-audio.wav", "missing.wav"]
    paths = [str(inputs / names[number % 4]) for number in range(200)]
    os.mkfifo(trap := tmp_path / "trap.flac")
    paths[100] = str(trap)
    rows = ray.data.from_items([{"id": n, "path": path} for n, path in enumerate(paths)], override_num_blocks=40)
    transcripts = cluster.transcribe(rows, inputs / "model.gguf", workers=2, batch_size=5)

    def kill_the_reader():
        with trap.open("wb"):  # which waits for a worker to open it
            (victim,) = wait_for(lambda: [pid for pid in workers() if holds(pid, trap)])
            before = wait_for(lambda: found if len(found := workers()) == 2 else None)
            os.replace(shutil.copy(inputs / "en-short.flac", tmp_path / "file"), trap)
            os.kill(victim, signal.SIGKILL)
        return victim, before

    killing = in_background(kill_the_reader)
    results = sorted(transcripts.take_all(), key=lambda row: row["id"])
    victim, before = killing.result(timeout=1)
    assert victim in before
    assert [row["id"] for row in results] == list(range(200))
    assert [row["text"] for row in results] == [SHORT, " ".join(PAUSES), None, None] * 50
    for row in results:
        assert (row["error"] is None) if row["text"] else (row["path"] in row["error"])
    assert [segment["text"] for segment in results[1]["segments"]] == PAUSES
    assert results[0]["segments"][0]["words"][1]["word"] == " open" and results[0]["device"].startswith("CPU (")


def test_a_worker_loads_its_model_once_and_takes_bytes_and_arrays(cluster, inputs, monkeypatch):
    """The worker's own class, called here so that its loads can be counted."""
    import pyarrow as pa

    loads, load = [], cluster.Model
    monkeypatch.setattr(cluster, "Model", lambda name: loads.append(name) or load(name))
    worker = cluster._Transcriber("audio", "heard_", 16000, str(inputs / "model.gguf"), {}, {})
    samples = np.fromfile(inputs / "short.f32", np.float32)
    for good, bad in [
        ((inputs / "en-short.flac").read_bytes(), b"no recording"),
        (samples, np.full(16000, np.nan, np.float32)),
        (str(inputs / "en-short.flac"), "null\0.wav"),
    ]:
        table = worker(pa.table({"audio": [good, None, bad], "text": ["a", "b", "c"]}))
        assert table["heard_text"].to_pylist() == [SHORT, None, None] and table["text"].to_pylist() == ["a", "b", "c"]
        assert [bool(error) for error in table["heard_error"].to_pylist()] == [False, True, True]
    assert len(loads) == 1
    with pytest.raises(ValueError, match="prefix"):
        worker(pa.table({"audio": [b""], "heard_text": ["the user's own"]}))


def test_the_example(cluster, real_speech, tmp_path):
    import pyarrow.parquet

    clip, words = real_speech
    (tmp_path / "in").mkdir()
    shutil.copy(clip, tmp_path / "in")
    (tmp_path / "in/notes.txt").write_text("no recording")
    run(sys.executable, ROOT / "bindings/python/examples/archive.py", tmp_path / "in", tmp_path / "out")
    speech, notes = pyarrow.parquet.read_table(tmp_path / "out").sort_by("path").to_pylist()
    assert words in speech["text"] and speech["model"] == "whisper-tiny" and "notes.txt" in notes["error"]
