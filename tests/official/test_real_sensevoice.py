"""SenseVoice's and Paraformer's accuracy with their real weights, wherever their GGUF files can be had."""

import csv
import re
import subprocess

import jiwer
import numpy as np
import pytest
from conftest import path_from_environment


@pytest.fixture(scope="module")
def model():
    return path_from_environment("HARKEN_TEST_SENSEVOICE")


@pytest.fixture(scope="module")
def clips(data):
    with (data / "speech/manifest.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def transcribe(harken, model, path, *options):
    command = [harken.programs / "harken", "-m", model, "--vad", "none", "--backend", harken.backend, *options, path]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout.strip()


def errors(truth, heard):
    def units(text):
        return " ".join(re.findall(r"[a-z0-9']+|\w", re.sub(r"<\|.*?\|>", "", text).lower()))

    result = jiwer.process_words(units(truth), units(heard))
    return result.substitutions + result.deletions + result.insertions


@pytest.mark.parametrize(("precision", "near_ties"), [("exact", 0), ("fast", 1)])
def test_gives_the_published_texts(harken, model, data, clips, precision, near_ties):
    published = [clip for clip in clips if clip["file"].startswith(("sensevoice-", "sample."))]
    heard = [transcribe(harken, model, data / "speech" / clip["file"], "--precision", precision) for clip in published]
    assert len(published) == 6
    assert sum(map(errors, [clip["transcript"] for clip in published], heard)) <= near_ties, heard


@pytest.mark.parametrize(("precision", "near_ties"), [("exact", 1), ("fast", 2)])
def test_paraformer_gives_the_published_texts(harken, data, clips, precision, near_ties):
    """Its texts were published from the unquantised weights."""
    model = path_from_environment("HARKEN_TEST_PARAFORMER")
    published = [clip for clip in clips if clip["file"].startswith(("paraformer-", "asr_example.", "sample."))]
    heard = [transcribe(harken, model, data / "speech" / clip["file"], "--precision", precision) for clip in published]
    assert len(published) == 5
    assert sum(map(errors, [clip["transcript"] for clip in published], heard)) <= near_ties, heard


def test_makes_at_most_two_more_errors_than_funasr(harken, model, data, clips):
    from funasr_judge import Judge

    judge = Judge(model, data / "sensevoice/am.mvn")
    ours = official = 0
    for clip in (clip for clip in clips if clip["kind"] == "human"):
        path = data / "speech" / clip["file"]
        pcm = subprocess.run(["ffmpeg", "-v", "error", "-i", path, "-f", "f32le", "-"], check=True, capture_output=True)
        official += errors(
            clip["transcript"], judge.run(np.frombuffer(pcm.stdout, np.float32).copy(), use_itn=False)["text"]
        )
        ours += errors(clip["transcript"], transcribe(harken, model, path, "--no-itn"))
    assert ours <= official + 2
