"""These need HARKEN_TEST_DATA, HARKEN_TEST_SMALL_SENSEVOICE and HARKEN_TEST_WHISPER_TINY, and Debian's packages that
.ci/run names. Every server is one that they start, on loopback."""

import wave
from contextlib import ExitStack

import pytest
from servers import Server, clip, pcm


@pytest.fixture
def start(tmp_path):
    """Starts servers with the given options."""
    with ExitStack() as stack:
        yield lambda *options, **settings: stack.enter_context(Server(tmp_path, *options, **settings))


@pytest.fixture(scope="session")
def sensevoice(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("sensevoice")) as server:
        yield server


@pytest.fixture(scope="session")
def whisper(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("whisper"), model="HARKEN_TEST_WHISPER_TINY") as server:
        yield server


@pytest.fixture(scope="session")
def long_file(tmp_path_factory):
    """Two hours of speech: far more work than anything that a test does meanwhile."""
    path = tmp_path_factory.mktemp("long") / "long.wav"
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(pcm(clip("en-90s"), 8000) * 80)
    yield path.read_bytes()
    path.unlink()
