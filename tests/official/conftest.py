"""Holds Harken's stages to the official funasr and transformers packages, on the same weights.

docs/testing.md lists the environment variables that these tests read.
"""

import os
import subprocess
import wave
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open


def path_from_environment(name):
    if not os.environ.get(name):
        pytest.skip(f"{name} is not set")
    return Path(os.environ[name])


class Harken:
    def __init__(self, scratch):
        self.programs = Path(os.environ.get("HARKEN_TEST_PROGRAMS", "build/bin"))
        self.backend = os.environ.get("HARKEN_TEST_BACKEND", "cpu")
        self.scratch = scratch

    def seed(self, model, *options):
        path = self.scratch / "_".join([model, *options])
        if not path.exists():
            subprocess.run([self.programs / "harken-seed", model, path, *options], check=True)
        return path

    def stages(self, model, samples, precision, *request):
        sound, output = self.scratch / "sound.f32", self.scratch / "stages.safetensors"
        samples.tofile(sound)
        command = [self.programs / "harken-stages", model, sound, output, self.backend, precision, *request]
        subprocess.run(command, check=True)
        with safe_open(output, "np") as file:
            return {name: file.get_tensor(name) for name in file.keys()} | file.metadata()


@pytest.fixture(scope="module")
def harken(tmp_path_factory):
    runner = Harken(tmp_path_factory.mktemp("models"))
    yield runner
    subprocess.run(["rm", "-rf", runner.scratch], check=True)  # gigabytes, which pytest would keep


@pytest.fixture(scope="session")
def data():
    return path_from_environment("HARKEN_TEST_DATA")


def read_wave(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32) / 32768


@pytest.fixture(scope="session")
def speech(data):
    return read_wave(data / "speech/jfk.wav")


@pytest.fixture(scope="session")
def long_speech(speech, data):
    """Long enough to hold well over twenty distinct ids."""
    return np.concatenate([speech, read_wave(data / "speech/sample.wav")])
