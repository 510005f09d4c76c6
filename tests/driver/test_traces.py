"""The kernels are built on Linux, so the Windows program must launch them just as the Linux one does."""

import shutil

import pytest
from machines import TEXT, card, machine, named


def trace_of(harken, *arguments):
    result = harken.run(machine(card(), trace="trace.txt"), "--backend", "cuda", "clip.flac", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout, (harken.folder / "trace.txt").read_text().splitlines()


def kernels_of(launches):
    return {launch.split()[0] for launch in launches}


@pytest.mark.parametrize("precision", ["fast", "exact"])
def test_sensevoice_and_the_vad_launch_alike(linux, windows, precision):
    arguments = "-m", "model.gguf", "--precision", precision
    text, launches = trace_of(linux, *arguments)
    assert text == TEXT
    assert len(kernels_of(launches)) >= 10
    assert trace_of(windows, *arguments) == (text, launches)


def test_whisper_launches_alike(linux, windows):
    for harken in (linux, windows):
        shutil.copytree(named("HARKEN_TEST_WHISPER_TINY"), harken.folder / "tiny")
        shutil.copy(named("HARKEN_TEST_DATA") / "speech/librivox-0880.wav", harken.folder / "clip.flac")
    arguments = "-m", "tiny", "--language", "en", "--vad", "none"
    text, launches = trace_of(linux, *arguments)
    assert "young man" in text
    assert "harken_choose_tokens" in kernels_of(launches)
    assert trace_of(windows, *arguments) == (text, launches)
